from contextlib import ExitStack
from typing import TYPE_CHECKING, Annotated

import typer

from skel.cli.backend_options import Backend, Kind, backend_options
from skel.cli.option_groups import with_groups
from skel.cli.replay_options import ReplayInputs, replay_inputs
from skel.cli.report_files import HtmlOption, open_report
from skel.cli.simkube_options import HandOver, simkube_options
from skel.cli.trace_arguments import Report, ReportFormat, TraceArgument, open_traces
from skel.diagnostics import UsageError

if TYPE_CHECKING:
    from skel.lang.script import Script
    from skel.sim.options import Options

PANEL = "Replay"


@with_groups(inputs=replay_inputs, backend=backend_options, hand_over=simkube_options)
def command(
    trace: TraceArgument,
    inputs: ReplayInputs,
    backend: Backend,
    hand_over: HandOver,
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="FILE", help="Save the result, as JSON.")
    ] = None,
    report: ReportFormat = Report.TEXT,
    html: HtmlOption = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Record each plugin's verdict on each pod.")
    ] = False,
    explain_pods: Annotated[
        list[str] | None,
        typer.Option("--explain-pod", metavar="NAME", help="Show one pod's verdicts. May repeat."),
    ] = None,
) -> None:
    """Show where a trace's pods would land, and why."""
    from skel.edit.rewriter import edited
    from skel.sim.scripted import load_scripts
    from skel.trace.storage import atomic_output
    from skel.views.diagnostic import warn
    from skel.views.replay import print_replay, print_result_json
    from skel.views.terminal import progress_bar
    from skel.views.verdicts import print_verdicts

    explain = explain or (html is not None and backend.kind is not Kind.SIMKUBE)
    options = inputs.options(trace, explain=explain, explain_pods=explain_pods or ())
    scripts = load_scripts(inputs.scripts, inputs.parameters)
    inputs.refuse_overwriting(output, trace)
    inputs.refuse_overwriting(html, trace)
    if backend.kind is not Kind.SIMKUBE:
        hand_over.refuse()
    if backend.kind is Kind.SIMKUBE or backend.dry_run:
        if (output or html) and not backend.dry_run:
            raise UsageError("--backend simkube has no result to save: SimKube keeps its own")
        return _without_result(trace, scripts, options, backend, hand_over, report is Report.JSON)
    with ExitStack() as stack:
        # Opened first, so that a place that cannot be written to shows before the work is done.
        file = None if output in (None, "-") else stack.enter_context(atomic_output(str(output)))
        page = open_report(stack, html, [output])
        (opened,) = stack.enter_context(open_traces(trace))
        warnings: list[str] = []
        workload = stack.enter_context(edited(opened, scripts, warnings.append))
        with progress_bar("replaying") as progress:
            result = backend.run(workload, options, progress)
        result.warnings[:0] = warnings
        if file is not None:
            file.writelines(result.json_chunks())
        if page is not None:
            from skel.views.html import write_replay_page

            write_replay_page(page, result, trace)
    for warning in result.warnings:
        warn(warning)
    explained = [pod for name in explain_pods or () for pod in result.pods_named(name)]
    if report is Report.JSON or output == "-":
        print_result_json(result)
        return
    if not explained:
        print_replay(result)
    for pod in explained:
        print_verdicts(pod)


def _without_result(
    trace: str,
    scripts: list["Script"],
    options: "Options",
    backend: Backend,
    hand_over: HandOver,
    as_json: bool,
) -> None:
    """A dry run, or a hand-over to SimKube."""
    from skel.edit.rewriter import edited
    from skel.views.diagnostic import warn

    simulation = None
    if backend.kind is Kind.SIMKUBE:
        simulation = hand_over.simulation(trace, options, backend)
    with open_traces(trace) as (opened,), edited(opened, scripts, warn) as workload:
        if simulation:
            hand_over.run(workload, simulation, backend, as_json)
        else:
            backend.print_plan(workload, options, as_json)
