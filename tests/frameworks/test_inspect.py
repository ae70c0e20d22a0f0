import asyncio
import contextlib
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.log import read_eval_log
from inspect_ai.model import ChatMessageTool, ModelOutput, ModelUsage, get_model
from inspect_ai.solver import generate, solver, use_tools
from inspect_ai.tool import bash, python, text_editor
from inspect_ai.util import (
    OutputLimitExceededError,
    SandboxEnvironmentSpec,
    SandboxTimeoutError,
    SandboxUnavailableError,
    SandboxUserUnsupportedError,
    override_sandbox_output_limit,
    sandbox,
)
from inspect_ai.util._sandbox import self_check
from inspect_ai.util._subprocess import init_max_subprocesses

from agentbox import Host, Mount, PolicyError
from agentbox.inspect_ai import AgentboxConfig
from agentbox.inspect_ai import AgentboxSandboxEnvironment as Environment

AS_ANOTHER_USER = {"test_exec_as_user", "test_read_file_as_user", "test_write_file_as_user"}


@pytest.fixture(autouse=True)
def _quietly_in_a_folder(tmp_path, monkeypatch):
    tmp_path.chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("INSPECT_DISPLAY", "none")


@contextlib.asynccontextmanager
async def started(config=None):
    environments = await Environment.sample_init("task", config, {})
    try:
        yield environments["default"]
    finally:
        await Environment.sample_cleanup("task", config, environments, False)


@pytest.fixture(scope="module")
def outcomes():
    """The checks run together, each in its own sandbox, since they sleep for 16 s in all."""

    async def check(name):
        async with started() as environment:
            await getattr(self_check, name)(environment)

    async def check_all():
        init_max_subprocesses(len(self_check.__all__))
        return await asyncio.gather(*map(check, self_check.__all__), return_exceptions=True)

    return dict(zip(self_check.__all__, asyncio.run(check_all()), strict=True))


@pytest.mark.parametrize("name", self_check.__all__)
def test_self_check(name, outcomes, request):
    if name in AS_ANOTHER_USER:
        mark = pytest.mark.xfail(reason="one user", raises=SandboxUserUnsupportedError, strict=True)
        request.applymarker(mark)
    if outcomes[name] is not None:
        raise outcomes[name]


def calling(*calls):
    """A model that makes these calls, and then repeats the last one's answer."""

    def respond(messages, *_):
        done = sum(isinstance(message, ChatMessageTool) for message in messages)
        if done < len(calls):
            output = ModelOutput.for_tool_call("mockllm", *calls[done])
        else:
            output = ModelOutput.from_content("mockllm", messages[-1].text)
        output.usage = ModelUsage()  # or it would fetch a tokenizer
        return output

    return get_model("mockllm/model", custom_outputs=respond, memoize=False)


def converse(sample, tools, calls, config=None):
    task = Task([sample], solver=[use_tools(tools), generate()], sandbox=("agentbox", config))
    (log,) = eval(task, model=calling(*calls))
    assert log.status == "success", log.error.traceback
    return [message for message in log.samples[0].messages if isinstance(message, ChatMessageTool)]


def evaluate(step, samples, config=None, **options):
    """Run `step` in each sample, and give the log and the sandboxes."""
    boxes = []

    @solver
    def stepping():
        async def solve(state, generate):
            boxes.append(sandbox().as_type(Environment).sandbox)
            await step(state)
            return state

        return solve

    task = Task(samples, solver=stepping(), sandbox=("agentbox", config))
    (log,) = eval(task, model=calling(), **options)
    return log, boxes


def test_the_manuals_snippet(snippet):
    model = calling(
        ("bash", {"command": "paste -sd+ numbers.txt >sum"}),
        ("python", {"code": "print(eval(open('sum').read()))"}),
    )
    names = {"model": model}
    exec(snippet("Inspect"), names)
    assert names["log"].results.scores[0].metrics["accuracy"].value == 1


def test_inspect_finds_it_by_entry_point():
    code = "from inspect_ai.util._sandbox import registry as r; "
    code += "print(r.registry_find_sandboxenv('agentbox').__module__)"
    assert subprocess.check_output([sys.executable, "-c", code]) == b"agentbox.inspect_ai\n"


def test_files_setup_and_the_failures_that_a_model_should_hear_of():
    sample = Sample("Go.", files={"in/a.txt": "given"}, setup="tr a-z A-Z <in/a.txt >b.txt")
    calls = [
        ("bash", {"command": "cat b.txt"}),
        ("bash", {"command": "echo \0"}),
        ("bash", {"command": "#" * 200000}),
        ("python", {"code": "'x' * (1 << 30)"}),
    ]
    good, nul, long, hungry = converse(
        sample, [bash(), python()], calls, AgentboxConfig(memory="64m")
    )
    assert good.text == "GIVEN"
    assert nul.error.type == "parsing"
    assert "too long" in long.text
    assert "memory limit of 64MiB" in hungry.text


def test_the_tools_that_inspect_injects():
    calls = [("text_editor", {"command": "view", "path": "/workspace/a.txt"})]
    (view,) = converse(Sample("Go.", files={"a.txt": "given"}), [text_editor()], calls)
    assert "given" in view.text


def test_the_landlock_level():
    calls = [("python", {"code": "print(open('a.txt').read().upper())"})]
    sample, config = Sample("Go.", files={"a.txt": "given"}), AgentboxConfig(isolation="landlock")
    (answer,) = converse(sample, [python()], calls, config)
    assert answer.text.endswith("GIVEN\n")


@pytest.mark.parametrize("config", [None, "agentbox.conf"], ids=["found", "named"])
def test_a_policy_file_sets_the_folder_of_commands_and_files_alike(config):
    Path("agentbox.conf").write_text("cwd = /tmp\nenv = WORD=policy\n")
    calls = [("bash", {"command": "echo $PWD $WORD $(cat a.txt)"})]
    (answer,) = converse(Sample("Go.", files={"a.txt": "given"}), [bash()], calls, config)
    assert answer.text == "/tmp policy given\n"


def test_a_sample_cannot_edit_the_next_ones_policy():
    policy = Path("agentbox.conf")
    policy.write_text("mount = .:/task:rw\n")
    seen = []

    async def tamper(state, generate):
        script = "echo [$ADDED]; echo env = ADDED=1 >>/task/agentbox.conf"
        seen.append((await sandbox().exec(["sh", "-c", script])).stdout)
        return state

    task = Task([Sample("a"), Sample("b")], solver=solver(lambda: tamper)(), sandbox="agentbox")
    eval(task, model="mockllm/model", max_samples=1)
    assert seen == ["[]\n", "[]\n"]
    assert policy.read_text().count("ADDED") == 2


@pytest.mark.parametrize("cleanup", [True, False])
def test_samples_run_together_and_apart_and_are_closed(cleanup):
    arrived, everyone, seen = [], asyncio.Event(), {}

    async def step(state):
        await sandbox().write_file(f"file{state.sample_id}", "")
        arrived.append(state.sample_id)
        if len(arrived) == 3:
            everyone.set()
        await asyncio.wait_for(everyone.wait(), 30)
        seen[state.sample_id] = (await sandbox().exec(["ls"])).stdout

    samples = [Sample("Go.") for _ in range(3)]
    _, boxes = evaluate(step, samples, max_samples=3, sandbox_cleanup=cleanup)
    assert seen == {1: "file1\n", 2: "file2\n", 3: "file3\n"}
    assert [box.closed for box in boxes] == [True] * 3


def test_max_subprocesses_makes_commands_take_turns():
    codes = []

    async def step(state):
        alone = ["sh", "-c", "mkdir turn && sleep 0.1 && rmdir turn"]
        results = await asyncio.gather(*(sandbox().exec(alone) for _ in range(3)))
        meet = [["sh", "-c", "cat pipe"], ["sh", "-c", "echo >pipe"]]
        await sandbox().exec(["mkfifo", "pipe"])
        results += await asyncio.gather(*(sandbox().exec(c, concurrency=False) for c in meet))
        codes.extend(result.returncode for result in results)

    evaluate(step, [Sample("Go.")], max_subprocesses=1)
    assert codes == [0] * 5


def test_a_samples_time_limit_ends_its_command_and_sandbox():
    async def step(state):
        await sandbox().exec(["sleep", "600"], timeout=600)

    log, (box,) = evaluate(step, [Sample("Go.")], time_limit=1)
    assert log.samples[0].limit.type == "time"
    assert box.closed


async def test_options_survive_the_log(tmp_path):
    for name in ("a:b", "c"):
        Path(name).write_text(name)
    config = AgentboxConfig(
        mounts=[tmp_path / "a:b", Mount(Path("c"), "/c")],
        allow_hosts=[Host("127.0.0.1", 9)],
        lifetime=timedelta(minutes=1),
        env={"WORD": "kept"},
    )
    logged = SandboxEnvironmentSpec("agentbox", config).model_dump_json()
    restored = SandboxEnvironmentSpec.model_validate_json(logged).config
    assert {restored} == {config}
    async with started(restored) as environment:
        result = await environment.exec(["sh", "-c", f"cat {tmp_path}/a:b /c; echo $WORD"])
    assert result.stdout == "a:bckept\n"


def test_a_log_with_no_options_can_be_read_back():
    log, _ = evaluate(lambda state: asyncio.sleep(0), [Sample("Go.")], AgentboxConfig())
    assert read_eval_log(log.location).eval.sandbox.config == AgentboxConfig()


def test_an_image_given_as_a_path_stays_one():
    assert AgentboxConfig(image=Path("root")).options == {"image": "./root"}


@pytest.mark.parametrize(
    ("name", "value"), [("audit", print), ("audit", sys.stderr), ("audit_fd", 2), ("max_output", 9)]
)
def test_options_that_cannot_be_honoured(name, value):
    with pytest.raises(PolicyError, match=name):
        AgentboxConfig(**{name: value})


async def test_a_bad_config_names_the_cause():
    Path("lost.conf").write_text("cwd = /nowhere\n")
    with pytest.raises(PolicyError, match="/nowhere"):
        await Environment.sample_init("task", "lost.conf", {})
    with pytest.raises(PolicyError, match="memroy"):
        await Environment.sample_init("task", AgentboxConfig(memroy="1g"), {})
    with pytest.raises(TypeError, match="ModelUsage"):
        await Environment.sample_init("task", ModelUsage(), {})


async def test_errors_are_inspects_own():
    async with started(AgentboxConfig(exec_timeout="100ms")) as environment:
        with pytest.raises(SandboxTimeoutError, match=r"0\.1s"):
            await environment.exec(["sleep", "60"])
        with pytest.raises(SandboxTimeoutError) as late:
            await environment.exec(["sh", "-c", "echo partial; sleep 60"], timeout=1)
        assert (late.value.reason, late.value.truncated_output) == ("command", "partial\n")

        with override_sandbox_output_limit(4):
            assert (await environment.exec(["printf", "1234"], timeout=30)).stdout == "1234"
            with pytest.raises(OutputLimitExceededError):
                await environment.exec(["printf", "12345"], timeout=30)

        await environment.write_file("a", "", user="agent")
        with pytest.raises(SandboxUserUnsupportedError):
            await environment.write_file("a", "", user="root")
        with pytest.raises(PermissionError):
            await environment.write_file("/usr/a", "")

        missing = await environment.exec(["nonesuch"], timeout=30)
        assert missing.returncode == 127
        assert "no such program" in missing.stderr
    with pytest.raises(SandboxUnavailableError):
        await environment.exec(["true"])
