# The benchmarks' extra disk: the peers, the driver and the peers' agent.

$(eval $(call cached,bench-peers,qa/performance/peers.sh))
$(eval $(call cached,bench-veth,qa/performance/veth.sh))

build/bench/disk.ext4: qa/performance/make-disk qa/performance/enter build/cache/bench-peers \
		qa/performance/add-network build/cache/bench-veth \
		build/bin/bench-driver build/bin/bench-agent
	$(call begin,PACK)
	$(with_tree); fakeroot $< $$tree $(new)
	$(publish)

bench soak: build/bench/disk.ext4
