from skel.cli.trace_arguments import TraceArgument, open_traces

PANEL = "Look"


def command(trace: TraceArgument) -> None:
    """Print a trace as text for `git diff`.

    To set it up, put `*.sktrace diff=skel` in .gitattributes and run
    `git config diff.skel.textconv "skel textconv"`.
    """
    from skel.views.textconv import trace_as_lines

    with open_traces(trace) as (opened,):
        for text in trace_as_lines(opened):
            print(text)
