"""A "run Python" tool for an agent: the model's code on stdin, the text to give back on stdout."""

import sys

import agentbox


def run_python(box: agentbox.Sandbox, code: str) -> str:
    """Run a model's code. Its files stay in `box` for the next call.

    Whatever the code does, the model gets text. A SandboxError isn't the model's fault, so that
    is left to the caller.
    """
    # Unbuffered and merged: the order is kept, and so is what was printed before a timeout.
    return box.exec(["python3", "-u", "-"], input=code, stderr="merge", timeout=10).summary()


if __name__ == "__main__":
    # "auto" starts in a container too, and `explain` tells the model what was refused.
    with agentbox.Sandbox(memory="256m", isolation="auto", explain=True) as sandbox:
        print(run_python(sandbox, sys.stdin.read()))
