import datetime
import decimal
import math
import os
import runpy
from pathlib import Path

import numpy
import PIL.Image
import pytest
from smolagents import AgentImage, ChatMessage, CodeAgent, FinalAnswerTool, Model, Tool, tool
from smolagents.local_python_executor import InterpreterError

import agentbox
from agentbox.smolagents import AgentboxExecutor


class Scripted(Model):
    def __init__(self, *steps):
        super().__init__(model_id="scripted")
        self.steps = list(steps)
        self.seen = ""

    def generate(self, messages, **options):
        self.seen = "".join(part["text"] for message in messages for part in message.content)
        return ChatMessage(role="assistant", content=f"<code>\n{self.steps.pop(0)}\n</code>")


class Echo(Tool):
    name = "echo"
    description = "Gives its input back."
    output_type = "image"

    def __init__(self, **schema):
        self.inputs = {"value": {"description": "image", **schema}}
        self.got = []
        super().__init__()

    def forward(self, value):
        self.got.append(value)
        return value


def agent_of(model, tools=(), managed_agents=None, **options):
    executor = AgentboxExecutor(**options)
    return CodeAgent(
        list(tools), model, executor=executor, managed_agents=managed_agents, verbosity_level=-1
    )


@pytest.fixture
def executor():
    with agentbox.Sandbox() as box:
        executor = AgentboxExecutor(box)
        executor.send_tools({"final_answer": FinalAnswerTool()})
        yield executor


def test_the_manuals_snippet(snippet, tmp_path):
    # @tool reads its function's source, so that must be in a file.
    (tmp_path / "snippet.py").write_text(snippet("smolagents"))
    model = Scripted("cost = price('tea') * amount", "final_answer(cost)")
    names = runpy.run_path(tmp_path / "snippet.py", {"model": model})
    assert names["answer"] == 42
    assert names["agent"].python_executor.sandbox.closed


@pytest.mark.parametrize("isolation", ["namespaces", "landlock"])
def test_a_run_with_only_the_systems_python(isolation, tmp_path):
    @tool
    def host_pid() -> int:
        """Gives the process that runs tools."""
        return os.getpid()

    (tmp_path / "secret").write_text("canary")
    model = Scripted(
        "import importlib.util\npid = host_pid()\nimportlib.util.find_spec('smolagents') is None",
        f"print('before', 'it'); open({str(tmp_path / 'secret')!r}).read()",
        "final_answer((pid, open('given').read()))",
    )
    with agent_of(model, [host_pid], isolation=isolation, python=False) as agent:
        agent.python_executor.sandbox.write_file("given", "control")
        assert agent.run("Go.") == (os.getpid(), "control")
    assert "Last output from code snippet:\nTrue" in model.seen
    assert "before it" in model.seen
    assert "[Errno" in model.seen
    assert "canary" not in model.seen


def test_values_go_there_and_back(executor):
    value = {
        "plain": [None, True, 2**70, 1.5, math.inf, "é", ["list"], ["bytes", "AA=="]],
        "containers": ({1: "a", (2, 3): b"\0\xff"}, {1, "b"}, frozenset([2]), {}),
        "numbers": [1 + 2j, decimal.Decimal("0.10")],
        "times": [
            datetime.datetime(2020, 1, 2, 3, 4, 5, 6, datetime.timezone.utc),
            datetime.date(2020, 1, 2),
            datetime.time(3, 4),
            datetime.timedelta(1, 2, 3),
        ],
    }
    executor.send_variables({"value": value, "array": numpy.arange(3, dtype="int8")})
    assert executor("final_answer(value)").output == value
    assert executor("final_answer([array * 2, array.sum()])").output == [[0, 2, 4], 3]
    assert executor("array.dtype.name").output == "'int8'"


def test_an_image_passes_as_pixels():
    model = Scripted("final_answer(picture.resize((3, 2)))")
    picture = AgentImage(PIL.Image.new("RGB", (1, 1), (1, 2, 3)))
    with agent_of(model) as agent:
        agent.state["picture"] = picture
        answer = agent.run("Go.").to_raw()
    assert (answer.size, answer.getpixel((2, 1))) == ((3, 2), (1, 2, 3))


def test_what_cant_be_copied_is_named(executor):
    with pytest.raises(TypeError, match="variable 'thing': a object can't pass"):
        executor.send_variables({"thing": object()})
    with pytest.raises(InterpreterError, match="a range can't pass"):
        executor("final_answer(range(3))")
    with pytest.raises(InterpreterError, match=r"didn't take the variables.*16 MiB"):
        executor.send_variables({"large": "x" * (17 << 20)})
    assert executor("final_answer(1)").output == 1


def test_the_guest_names_no_path_of_the_hosts(executor, tmp_path):
    path = str(tmp_path / "secret.png")
    PIL.Image.new("L", (1, 1)).save(path)
    one, many, text = (
        Echo(type="image"),
        Echo(type="array", items={"type": "audio"}),
        Echo(type="string"),
    )
    executor.send_tools({"one": one, "many": many, "text": text})
    executor.send_variables({"path": Path(path)})
    for call in "one(path)", "one(value=path)", "one({'value': path})", "many([path])":
        with pytest.raises(InterpreterError, match="value can't be a path"):
            executor(call)
    with pytest.raises(InterpreterError, match="takes only these arguments"):
        executor("text(path, sanitize_inputs_outputs=True)")
    assert one.got == many.got == text.got == []

    executor("import pathlib, PIL.Image; one(PIL.Image.new('L', (2, 2))); many([[0.5]])")
    executor("text(pathlib.Path(path))")
    assert (one.got[0].size, many.got, text.got) == ((2, 2), [[[0.5]]], [path])


@pytest.mark.parametrize(
    ("packed", "cause"),
    [
        ("['pickle', 'gAQu']", "KeyError"),
        ("['image', 'L', 10**5, 10**5, ['bytes', '']]", "too many pixels"),
        ("['image', 'L', 0, 10**9, ['bytes', '']]", "not be empty"),
        ("['set', *range(10_001)]", "too many keys that aren't str"),
        ("['set', *(n * (2**61 - 1) for n in range(99))]", "the same hash"),
    ],
)
def test_a_costly_or_unknown_value_is_refused(executor, packed, cause):
    call = "_agentbox_call('final_answer', ['list', ['list', {}], {{}}])"
    with pytest.raises(InterpreterError, match=cause):
        executor(call.format(packed))
    assert executor(call.format("['set', 1]")).output == {1}


def test_a_final_answer_ends_the_code(executor):
    class Loud(FinalAnswerTool):
        def forward(self, answer):
            return answer.upper()

    executor.send_tools({"final_answer": Loud()})
    result = executor("try: final_answer('a')\nexcept Exception: pass\nprint('after')")
    assert (result.output, result.logs, result.is_final_answer) == ("A", "", True)
    assert executor("try: final_answer('a')\nfinally: final_answer('b')").output == "A"
    assert not executor("1").is_final_answer


def test_a_managed_agent_takes_a_task_and_no_settings():
    inner = Scripted("final_answer(n * 2)")
    helper = CodeAgent(
        [],
        inner,
        executor=AgentboxExecutor(),
        name="helper",
        description="Helps.",
        verbosity_level=-1,
    )
    model = Scripted(
        "helper('Double it.', max_steps=999)",
        "final_answer(helper('Double it.', additional_args={'n': 21}))",
    )
    with helper, agent_of(model, managed_agents=[helper]) as agent:
        assert agent.run("Go.").endswith("42")
    assert "helper takes only these arguments" in model.seen


def test_a_lost_interpreter_gets_its_tools_and_variables_again():
    model = Scripted("mine = 1; import os; os._exit(3)", "final_answer([given, 'mine' in dir()])")
    with agent_of(model) as agent:
        assert agent.run("Go.", additional_args={"given": 5}) == [5, False]
    assert "interpreter was restarted" in model.seen


def test_a_timeout_names_its_limit_and_keeps_the_state(executor, monkeypatch):
    run_code = executor.sandbox.run_code
    executor("import time; kept = 1")
    with monkeypatch.context() as patch:
        patch.setattr(executor.sandbox, "run_code", lambda *a, **k: run_code(*a, timeout=0.2, **k))
        with pytest.raises(InterpreterError, match="timeout"):
            executor("time.sleep(60)")
    assert executor("kept").output == "1"


def test_guidance_applies_to_the_model_alone():
    model = Scripted("import os", "exec('1')", "final_answer(b'done')")
    with agent_of(model, allow_imports=[], restrict_builtins=True) as agent:
        assert agent.run("Go.") == b"done"
    assert "importing 'os' isn't allowed" in model.seen
    assert "exec() isn't allowed" in model.seen


def test_long_logs_are_cut(executor):
    logs = executor("print('x' * 200_000, 'end')").logs
    assert len(logs) < 51_000
    assert logs.endswith("end\n")


def test_a_given_sandbox_stays_open(executor):
    executor.cleanup()
    assert executor("1 + 1").output == "2"
    with pytest.raises(agentbox.PolicyError, match="not both"):
        AgentboxExecutor(executor.sandbox, memory="1g")


def test_a_tool_outlives_a_variable_of_its_name():
    with agent_of(Scripted("final_answer = globals = 3", "final_answer(globals)")) as agent:
        assert agent.run("Go.") == 3
