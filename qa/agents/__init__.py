"""Coding agents in sandboxes: workspaces, the CLI, editors, Pi, OpenCode and MCP."""
