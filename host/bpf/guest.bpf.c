/*
 * guest.bpf.c - the program on both directions of every sandbox's TAP. Nothing passes.
 */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

int drop_all(struct __sk_buff *packet);

SEC("tc")
int drop_all(__attribute__((unused)) struct __sk_buff *packet)
{
	return TCX_DROP;
}
