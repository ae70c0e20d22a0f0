"""Results, and commands that are spawned."""

import io
import signal

import pytest

import agentbox
from support import LINGER, count_descriptors

MEGABYTE = bytes(range(256)) * 4096


def test_a_result_has_text_views_that_never_fail(box):
    result = box.shell(r"printf 'a\377\0b'; printf '\303' >&2; exit 3")
    assert (result.stdout, result.stdout_text) == (b"a\xff\0b", "a\ufffd\0b")
    assert (result.stderr, result.stderr_text) == (b"\xc3", "\ufffd")
    assert repr(result) == (
        r"Result(reason='exited', exit_code=3, stdout=b'a\xff\x00b', stderr=b'\xc3')"
    )
    assert result.signal is None
    assert min(result.wall_time, result.peak_memory) > 0
    assert result.summary().endswith(f"[{result.message}]")


def test_long_output_is_cut_and_summarised(box):
    result = box.shell("echo head; seq 100000; echo tail", max_output="100k")
    assert result.truncated
    assert (len(result.stdout), result.stdout_cut) == (102400, 51200)
    assert result.stdout_total > 500_000
    assert len(repr(result)) < 500
    for summary, limit in (result.summary(), 16384), (result.summary(limit=300), 300):
        assert limit - 100 < len(summary.encode()) <= limit
        assert summary.startswith("head\n")
        assert "\ntail\n" in summary
    assert len(result.summary(limit=10**15)) > 102400
    with pytest.raises(agentbox.PolicyError):
        result.summary(limit=0)


def test_a_missing_program_is_a_result(box):
    result = box.exec(["no-such-program"])
    assert (result.reason, result.exit_code) == ("exec_failed", 127)
    assert "no-such-program" in result.message


def test_input_of_each_type(box):
    for given in MEGABYTE, bytearray(MEGABYTE), memoryview(MEGABYTE):
        assert box.exec(["cat"], input=given).stdout == MEGABYTE
    assert box.exec(["cat"], input="é").stdout == b"\xc3\xa9"
    assert box.exec(["cat"]).stdout == b""


def test_output_can_be_merged_or_discarded(box):
    script = "echo 1; echo 2 >&2; echo 3"
    assert box.shell(script, stderr="merge").stdout == b"1\n2\n3\n"
    result = box.shell(script, stdout="discard")
    assert (result.stdout, result.stderr) == (b"", b"2\n")


def test_a_conversation(box):
    with box.spawn(["sh", "-c", "cat; echo done >&2"]) as process:
        assert process.stdin.write(b"one\ntwo\n") == 8
        assert process.stdout.readline() == b"one\n"
        assert process.stdout.readline(2) == b"tw"
        assert process.stdout.read(1) == b"o"
        assert process.poll() is None
        process.stdin.close()
        assert process.wait().ok
        assert (process.stdout.read(), process.stderr.read()) == (b"\n", b"done\n")
        assert process.stdout.read() == b""
    with pytest.raises(ValueError, match="closed"):
        process.stdout.read()
    with pytest.raises(ValueError, match="closed"):
        process.stdin.write(b"late")


def test_a_large_write_is_whole(box):
    process = box.spawn(["wc", "-c"], stdout="capture")
    assert process.stdout is None
    assert process.stdin.write(MEGABYTE * 4) == 4 << 20
    process.stdin.close()
    assert int(process.wait().stdout) == 4 << 20


def test_input_and_captured_output_move_while_a_stream_is_read(box):
    process = box.spawn(["tee", "/dev/stderr"], input=MEGABYTE * 2, stdout="stream")
    assert process.stdout.read() == MEGABYTE * 2
    assert process.wait().stderr == MEGABYTE * 2


def test_a_spawn_with_input_captures(box):
    process = box.spawn(["cat"], input=MEGABYTE)
    assert (process.stdin, process.stdout, process.stderr) == (None, None, None)
    assert process.wait().stdout == MEGABYTE


def test_writing_to_a_command_that_has_ended_is_a_broken_pipe(box):
    process = box.spawn(["true"])
    assert process.wait().ok
    with pytest.raises(BrokenPipeError):
        process.stdin.write(MEGABYTE)


def test_a_wait_that_times_out_leaves_the_command_running(box):
    process = box.spawn(["cat"])
    for timeout in 0, 0.01:
        with pytest.raises(TimeoutError):
            process.wait(timeout=timeout)
    process.stdin.close()
    assert process.wait(timeout=20).ok


def test_signals_and_kill(box):
    def ending(action):
        process = box.spawn(["sh", "-c", f"echo; exec sleep {LINGER}"])
        process.stdout.readline()
        action(process)
        result = process.wait()
        action(process)
        assert process.poll() is result
        return result.reason, result.signal

    assert ending(lambda p: p.send_signal(signal.SIGUSR1)) == ("signaled", signal.SIGUSR1)
    assert ending(lambda p: p.terminate()) == ("signaled", signal.SIGTERM)
    assert ending(lambda p: p.kill())[0] == "cancelled"
    assert ending(lambda p: p.close())[0] == "cancelled"


def test_a_terminal_and_its_size(box):
    assert box.exec(["stty", "size"], terminal=True).stdout == b"24 80\r\n"
    assert not box.exec(["stty", "size"]).ok
    script = f"trap 'stty size; exit' WINCH; stty size; sleep {LINGER} & wait"
    with box.spawn(["sh", "-c", script], terminal=True, rows=30, columns=100) as process:
        assert process.stderr is None
        assert process.stdout.readline() == b"30 100\r\n"
        process.resize(40, 120)
        assert process.stdout.readline() == b"40 120\r\n"
    with box.spawn(["cat"]) as process, pytest.raises(agentbox.PolicyError, match="no terminal"):
        process.resize(40, 120)


def test_a_dropped_process_runs_on_and_can_still_write(box):
    assert box.shell("mkfifo go done").ok
    box.spawn(["sh", "-c", "cat go; echo out && echo survived >done"])
    assert box.shell("echo >go; cat done").stdout == b"survived\n"


def test_ended_commands_hold_no_descriptors(box):
    before = count_descriptors()
    kept = []
    for _ in range(10):
        with box.spawn(["cat"]) as process, pytest.raises(FileNotFoundError) as caught:
            box.read_file("absent")
        kept += [process, caught, box.exec(["true"])]
    assert count_descriptors() == before


def test_commands_that_nobody_waits_for_do_not_pile_up(box):
    before = count_descriptors()
    for _ in range(40):
        assert box.spawn(["echo"]).stdout.read() == b"\n"
    assert count_descriptors() - before < 60


def test_blocking_streams_are_ordinary_files():
    process = agentbox.Sandbox().spawn(["cat"])
    with io.TextIOWrapper(process.stdin, encoding="utf-8") as text:
        print("é", "b", sep="\n", file=text)
    with io.TextIOWrapper(process.stdout, encoding="utf-8") as text:
        assert list(text) == ["é\n", "b\n"]
