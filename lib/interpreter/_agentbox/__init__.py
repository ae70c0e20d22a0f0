"""The interpreter that runs cells. It runs inside the sandbox, so the host trusts none of it."""
