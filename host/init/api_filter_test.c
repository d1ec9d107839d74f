#include <errno.h>
#include <netinet/in.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "api_filter.h"
#include "lib/jail.h"
#include "lib/test.h"

enum { KILLED = -1 };

static int listen_on_loopback(struct sockaddr_in *address)
{
	const int fd = socket(AF_INET, SOCK_STREAM, 0);
	socklen_t len = sizeof(*address);

	*address = (struct sockaddr_in){ AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	assert_int_equal(bind(fd, (struct sockaddr *)address, len), 0);
	assert_int_equal(getsockname(fd, (struct sockaddr *)address, &len), 0);
	assert_int_equal(listen(fd, 1), 0);
	return fd;
}

/* Sends on a socket that is not connected, under api's filter. Gives 0, an errno or KILLED. */
static int send_unconnected(long call, int flags)
{
	struct sockaddr_in other;
	AUTO_FD int held = socket(AF_INET, SOCK_STREAM, 0), bystander = listen_on_loopback(&other);
	const socklen_t len = flags & MSG_FASTOPEN ? sizeof(other) : 0;
	const struct msghdr message = { .msg_name = &other, .msg_namelen = len };
	AUTO_BUF struct buf filter = { 0 };
	int status;

	assert_int_equal(api_filter_compile(&filter, &err), 0);
	if (fork() == 0) {
		long sent;

		if (prctl(PR_SET_DUMPABLE, 0L) || prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) ||
		    jail_tighten(&filter, &err))
			_exit(255);
		sent = call == SYS_sendmsg ? syscall(call, held, &message, flags)
					   : syscall(call, held, "", 0L, flags, &other, len);
		syscall(SYS_exit_group, sent < 0 ? errno : 0);
	}
	assert_true(wait(&status) > 0);
	return WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS ? KILLED : WEXITSTATUS(status);
}

static void a_socket_cannot_be_made_to_dial(UNUSED void **state)
{
	assert_int_equal(send_unconnected(SYS_sendto, MSG_FASTOPEN), KILLED);
	assert_int_equal(send_unconnected(SYS_sendmsg, MSG_FASTOPEN), KILLED);
}

static void a_plain_send_reaches_the_kernel(UNUSED void **state)
{
	assert_int_equal(send_unconnected(SYS_sendto, MSG_NOSIGNAL), EPIPE);
	assert_int_equal(send_unconnected(SYS_sendmsg, MSG_NOSIGNAL), EPIPE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_socket_cannot_be_made_to_dial),
		cmocka_unit_test(a_plain_send_reaches_the_kernel),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
