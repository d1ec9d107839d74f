# What the agents' recipes download, for the lab to serve. Debian's indexes expire, so it is not cached.

.PHONY: build/agent-mirror
build/agent-mirror: build/tools/bin/node build/tools/bin/npm
	$(call begin,FETCH)
	qa/agents/fill-mirror $@

soak: build/agent-mirror
