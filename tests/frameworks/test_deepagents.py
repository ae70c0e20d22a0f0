import pytest
from deepagents import create_deep_agent
from deepagents.backends import CompositeBackend, LocalShellBackend, StateBackend
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_tests import integration_tests

import agentbox
from agentbox.deepagents import AgentboxBackend

RELATIVE = "it expects relative paths, and deepagents' glob gives absolute ones"
OUTDATED = {
    "test_glob": RELATIVE,
    "test_glob_basic_pattern": RELATIVE,
    "test_glob_hidden_files_explicitly": RELATIVE,
    "test_glob_with_character_class": RELATIVE,
    "test_glob_with_question_mark": RELATIVE,
    "test_glob_with_directories": "it expects folders, and deepagents' glob gives only files",
    "test_write_existing_file_fails": "it expects an error, and deepagents' write overwrites",
}


class TestStandard(integration_tests.SandboxIntegrationTests):
    @pytest.fixture(scope="class")
    @classmethod
    def sandbox(cls):
        with AgentboxBackend() as backend:
            yield backend

    @pytest.fixture(autouse=True)
    def _expect_outdated_to_fail(self, request):
        if reason := OUTDATED.get(request.node.name):
            mark = pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True)
            request.applymarker(mark)


@pytest.mark.parametrize("name", OUTDATED)
def test_deepagents_own_backend_fails_the_same_checks(name, tmp_path):
    local = LocalShellBackend(tmp_path, virtual_mode=False, inherit_env=True)
    suite = TestStandard()
    suite.test_write_new_file(local, str(tmp_path / "control"))
    with pytest.raises(AssertionError):
        getattr(suite, name)(local, str(tmp_path / "check"))


class Scripted(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


def calling(*calls):
    turns = [
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": f"call{number}"}])
        for number, (name, arguments) in enumerate(calls)
    ]
    return Scripted(messages=iter([*turns, AIMessage("Done.")]))


def answers(state):
    return [message.text for message in state["messages"] if isinstance(message, ToolMessage)]


@pytest.fixture(params=["namespaces", "landlock"])
def backend(request):
    with AgentboxBackend(isolation=request.param) as backend:
        yield backend


def test_the_manuals_snippet(snippet):
    model = calling(
        ("write_file", {"file_path": "/workspace/answer.py", "content": "print(6 * 7)"}),
        ("execute", {"command": "python3 answer.py"}),
    )
    names = {"model": model}
    exec(snippet("LangChain deepagents"), names)
    assert answers(names["state"])[1].startswith("42\n")
    assert names["backend"].sandbox.closed


async def test_an_agent_works_on_files_and_reads_a_long_result_back(backend):
    path = f"{backend.sandbox.workspace}/count.sh"
    saved = f"{backend.artifacts_root}/large_tool_results/call3"
    model = calling(
        ("write_file", {"file_path": path, "content": "seq 3"}),
        ("edit_file", {"file_path": path, "old_string": "3", "new_string": "100000"}),
        ("glob", {"pattern": "*.sh"}),
        ("execute", {"command": "sh count.sh"}),
        ("read_file", {"file_path": saved, "offset": 54320, "limit": 1}),
    )
    state = await create_deep_agent(model, backend=backend).ainvoke({"messages": "Count."})
    _, _, found, counted, page = answers(state)
    assert found == str([path])
    assert saved in counted
    assert "54321" not in counted
    assert "54321" in page


def test_it_can_be_the_default_of_a_composite():
    model = calling(
        ("write_file", {"file_path": "/memories/note", "content": "kept"}),
        ("execute", {"command": "hostname", "timeout": 10}),
    )
    with AgentboxBackend() as backend:
        routes = {"/memories/": StateBackend()}
        outer = CompositeBackend(backend, routes, artifacts_root=backend.artifacts_root)
        state = create_deep_agent(model, backend=outer).invoke({"messages": "Remember."})
    assert answers(state)[1].startswith("sandbox\n")
    assert state["files"]["/note"]["content"] == "kept"


def test_host_files_are_seen_only_if_mounted(tmp_path):
    tmp_path.chmod(0o755)
    secret = tmp_path / "secret"
    secret.write_text("canary")
    with AgentboxBackend() as closed, AgentboxBackend(mounts=[tmp_path]) as mounted:
        assert closed.download_files([str(secret)])[0].error == "file_not_found"
        assert mounted.download_files([str(secret)])[0].content == b"canary"
        assert mounted.upload_files([(str(secret), b"")])[0].error == "permission_denied"


def test_a_bad_file_spoils_only_its_own_answer(backend):
    folder = backend.sandbox.workspace
    backend.execute("mkfifo pipe")
    uploads = backend.upload_files([(f"{folder}/a\0", b""), (f"{folder}/a", b"good")])
    assert [upload.error for upload in uploads] == ["invalid_path", None]
    pipe, good = backend.download_files([f"{folder}/pipe", f"{folder}/a"])
    assert "Not a regular file" in pipe.error
    assert good.content == b"good"


def test_an_edit_that_is_too_long_for_an_argument(backend):
    path, text = f"{backend.sandbox.workspace}/a", "é" * 24000
    backend.write(path, "x")
    assert backend.edit(path, "x", text).error is None
    assert backend.sandbox.read_file(path).decode() == text


@pytest.mark.parametrize(
    ("command", "timeout", "cause"),
    [("echo \0", None, "NUL"), ("#" * 200000 + "\0", None, "NUL"), ("true", 0, "timeout")],
    ids=["nul", "long nul", "zero timeout"],
)
def test_the_model_hears_of_a_bad_argument(command, timeout, cause):
    with AgentboxBackend() as backend:
        response = backend.execute(command, timeout=timeout)
    assert response.exit_code == 126
    assert cause in response.output


def test_the_model_hears_of_limits():
    with AgentboxBackend(exec_timeout="100ms", max_output=8) as backend:
        late = backend.execute("sleep 60")
        long = backend.execute("sleep 0.2; printf head; printf middle >&2; printf tail", timeout=30)
    assert (late.exit_code, late.truncated) == (124, False)
    assert "timed out" in late.output
    assert (long.exit_code, long.truncated) == (0, True)
    assert long.output == "head\n[6 bytes left out]\ntail"


def test_a_given_sandbox_stays_its_owners():
    with agentbox.Sandbox() as box:
        with AgentboxBackend(box) as backend:
            assert backend.id == box.id
        assert backend.execute("echo alive").output == "alive\n"
        with pytest.raises(agentbox.PolicyError, match="not both"):
            AgentboxBackend(box, memory="1g")
    with pytest.raises(agentbox.LostError):
        backend.execute("true")
    with pytest.raises(TypeError, match="AsyncSandbox"):
        AgentboxBackend(agentbox.AsyncSandbox())


def test_commands_start_where_searches_do(tmp_path):
    (tmp_path / "policy").write_text("cwd = /tmp\n")
    with AgentboxBackend(policy=tmp_path / "policy") as backend:
        backend.execute("touch a.txt")
        assert len(backend.glob("*.txt").matches) == 1
