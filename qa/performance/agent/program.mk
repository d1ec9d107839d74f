PROGRAMS += bench-agent
bench-agent_DIR := qa/performance/agent
