/*
 * main.c - bundle: the one program that reads and writes files that leave the appliance.
 * Runs as: a jailed user, for one job, on the descriptors of bundle_protocol.h.
 */
#include <signal.h>
#include <string.h>

#include "lib/log.h"
#include "lib/run.h"
#include "pack.h"
#include "report.h"
#include "seal.h"
#include "unpack.h"
#include "verify.h"

static int export(struct error *err)
{
	static struct bundle_snapshot snapshot;

	if (fd_read_at(BUNDLE_FD_SNAPSHOT, &snapshot, sizeof(snapshot), 0) < 0)
		return fail_errno(err, "read the snapshot's description");
	return pack(&snapshot, BUNDLE_FD_FILES, BUNDLE_FD_STREAM, BUNDLE_FD_REPORTS, err);
}

int main(int argc, char **argv)
{
	const char *job = argc == 2 ? argv[1] : "";
	struct bundle_report report = { 0 };
	struct error err;
	int result;

	signal(SIGPIPE, SIG_IGN);
	if (strcmp(job, "verify") == 0)
		run_exit(verify_release(STDIN_FILENO, BUNDLE_FD_KEY, &err), &err);
	else if (strcmp(job, "seal") == 0)
		run_exit(seal(STDIN_FILENO, STDOUT_FILENO, BUNDLE_FD_KEY, &err), &err);
	else if (strcmp(job, "unseal") == 0)
		run_exit(unseal(STDIN_FILENO, STDOUT_FILENO, BUNDLE_FD_KEY, &err), &err);
	else if (strcmp(job, "export") == 0)
		result = export(&report.error);
	else if (strcmp(job, "import") == 0)
		result = unpack(BUNDLE_FD_STREAM, BUNDLE_FD_REPORTS, &report.error);
	else
		log_fatal("usage: bundle export|import|verify|seal|unseal");
	report.kind = result < 0 ? BUNDLE_FAILED : BUNDLE_DONE;
	return report_send(BUNDLE_FD_REPORTS, &report, NULL, 0, &err) < 0;
}
