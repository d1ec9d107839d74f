/*
 * vcpus.c - running and pausing vCPUs.
 * Runs in: vmm.
 */
#include "vcpus.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>

#define KICK_SIGNAL SIGUSR1

static void on_kick(UNUSED int number)
{
	/* Its arrival is what ends KVM_RUN. */
}

static void park_while_paused(struct vcpu *vcpu)
{
	struct vcpus *all = vcpu->all;

	pthread_mutex_lock(&all->lock);
	all->parked++;
	pthread_cond_broadcast(&all->changed);
	while (all->paused)
		pthread_cond_wait(&all->changed, &all->lock);
	all->parked--;
	vcpu->run->immediate_exit = 0;
	pthread_mutex_unlock(&all->lock);
}

static void explain_exit(const struct kvm_run *run, struct error *cause)
{
	if (run->exit_reason == KVM_EXIT_SHUTDOWN)
		error_set(cause, ERR_UNAVAILABLE, "the guest's kernel panicked or restarted");
	else if (run->exit_reason == KVM_EXIT_INTERNAL_ERROR)
		error_set(cause, ERR_INTERNAL,
			  "KVM cannot run the guest's code (internal error %u)",
			  run->internal.suberror);
	else
		error_set(cause, ERR_INTERNAL, "a vCPU stopped (KVM exit %u)", run->exit_reason);
}

static void *run_vcpu(void *arg)
{
	struct vcpu *vcpu = arg;
	struct vcpus *all = vcpu->all;
	const int fd = all->fds[vcpu - all->each];
	struct error cause;

	park_while_paused(vcpu);
	for (;;) {
		/* An access is complete only after the next entry, so only EINTR is a place to
		 * stop. */
		if (kvm_ioctl(fd, KVM_RUN, 0) < 0) {
			if (errno == EINTR)
				park_while_paused(vcpu);
			else if (errno != EAGAIN)
				break;
		} else if (vcpu->run->exit_reason == KVM_EXIT_MMIO ||
			   vcpu->run->exit_reason == KVM_EXIT_IO) {
			all->access(all, vcpu->run);
		} else {
			explain_exit(vcpu->run, &cause);
			all->end(&cause);
		}
	}
	error_set_errno(&cause, "run a vCPU");
	all->end(&cause);
	return NULL;
}

static int open_vcpu(struct vcpus *vcpus, int vm_fd, size_t run_len, struct error *err)
{
	struct vcpu *vcpu = &vcpus->each[vcpus->count];
	int fd = kvm_call(vm_fd, KVM_CREATE_VCPU, vcpus->count, err);

	if (fd < 0)
		return -1;
	vcpus->fds[vcpus->count++] = fd;
	vcpu->all = vcpus;
	vcpu->run = mmap(NULL, run_len, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (vcpu->run == MAP_FAILED)
		return fail_errno(err, "map a vCPU");
	errno = pthread_create(&vcpu->thread, NULL, run_vcpu, vcpu);
	return errno ? fail_errno(err, "start a vCPU's thread") : 0;
}

int vcpus_open(struct vcpus *vcpus, int kvm_fd, int vm_fd, uint32_t count, struct error *err)
{
	const struct sigaction kick = { .sa_handler = on_kick };
	int run_len = kvm_call(kvm_fd, KVM_GET_VCPU_MMAP_SIZE, 0, err);

	if (run_len < 0)
		return -1;
	sigaction(KICK_SIGNAL, &kick, NULL);
	pthread_mutex_init(&vcpus->lock, NULL);
	pthread_cond_init(&vcpus->changed, NULL);
	vcpus->paused = true;
	while (vcpus->count < count)
		if (open_vcpu(vcpus, vm_fd, (size_t)run_len, err) < 0)
			return -1;
	return 0;
}

void vcpus_pause(struct vcpus *vcpus)
{
	pthread_mutex_lock(&vcpus->lock);
	vcpus->paused = true;
	for (uint32_t i = 0; i < vcpus->count; i++) {
		vcpus->each[i].run->immediate_exit = 1;
		pthread_kill(vcpus->each[i].thread, KICK_SIGNAL);
	}
	while (vcpus->parked < vcpus->count)
		pthread_cond_wait(&vcpus->changed, &vcpus->lock);
	pthread_mutex_unlock(&vcpus->lock);
}

void vcpus_resume(struct vcpus *vcpus)
{
	pthread_mutex_lock(&vcpus->lock);
	vcpus->paused = false;
	pthread_cond_broadcast(&vcpus->changed);
	pthread_mutex_unlock(&vcpus->lock);
}
