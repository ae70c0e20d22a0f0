"""A command's output for a framework that has no field for a cut or for why a command ended."""

from ._results import Result


def join(head: bytes, missing: int, tail: bytes) -> bytes:
    """Put a stream's two ends together, and say how much lay between them."""
    return head + (b"\n[%d bytes left out]\n" % missing if missing else b"") + tail


def ending_of(result: Result) -> bytes:
    """Give a line on what the exit code doesn't tell, such as which limit was met."""
    refused = result.limits_hit or result.refused_calls or result.refused_hosts
    return f"\n[{result.message}]\n".encode() if refused or result.reason != "exited" else b""


def streams_of(result: Result) -> tuple[bytes, bytes]:
    """Give stdout and stderr, with their cuts marked and the ending after stderr."""
    stdout, stderr = (
        join(data[:cut], total - len(data), data[cut:])
        for data, cut, total in (
            (result.stdout, result.stdout_cut, result.stdout_total),
            (result.stderr, result.stderr_cut, result.stderr_total),
        )
    )
    return stdout, stderr + ending_of(result)
