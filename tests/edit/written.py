"""The library's writers of a new trace, given a path where they take an open file."""

from skel.edit import convert, merge, slice
from skel.interop import importing
from skel.trace.writer import trace_output


def _to_path(write):
    def written(source, path, *arguments, **options):
        with trace_output(path) as file:
            return write(source, file, *arguments, **options)

    return written


convert_trace = _to_path(convert.convert_trace)
import_files = _to_path(importing.import_files)
merge_traces = _to_path(merge.merge_traces)
slice_trace = _to_path(slice.slice_trace)
