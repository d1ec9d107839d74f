/*
 * importer.c - starting `importer` in its jail, watching what it takes, and sealing its image.
 * Runs in: supervisor. Trusts: no report, and no byte of the image, which it only hashes.
 */
#include "importer.h"

#include <errno.h>
#include <inttypes.h>
#include <openssl/evp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "capacity.h"
#include "cgroup.h"
#include "image_store.h"
#include "lib/clock.h"
#include "lib/file.h"
#include "lib/jail.h"
#include "lib/message.h"
#include "lib/reference.h"
#include "saved.h"
#include "secret.h"

#define IMPORTER_PATH "/usr/bin/importer"
#define CGROUPS_DIR "/sys/fs/cgroup/importer"
#define CHECK_MS 250
#define MESSAGE_MAX (sizeof(struct importer_report) + IMAGE_CONFIG_MAX)

static const struct jail_rule rules[] = {
	{ "read", JAIL_ARG_IS(0, IMPORTER_FD_INPUT) }, /* the archive */
	{ .call = "pread64" }, /* its scratch files and the image */
	{ .call = "pwrite64" }, /* the same */
	{ .call = "copy_file_range" }, /* large files go into the image by reflink */
	{ "ftruncate", JAIL_ARG_IS(0, IMPORTER_FD_IMAGE) }, /* sizing the image */
	{ "ftruncate", JAIL_ARG_IS(0, IMPORTER_FD_BLOBS) }, /* giving back the layers' space */
	{ .call = "getrandom" }, /* the keys of hash tables */
	{ .call = "getuid" }, /* libext2fs asks whether it is set-user-ID */
	{ .call = "geteuid" }, /* likewise */
	{ .call = "getgid" }, /* likewise */
	{ .call = "getegid" }, /* likewise */
	{ "prctl", JAIL_ARG_IS(0, PR_GET_DUMPABLE) }, /* likewise */
};

struct run {
	struct importer *importer;
	int fds[IMPORTER_FD_COUNT]; /* the importer's */
	int pidfd, reports;
	uint64_t due_ms, mib_due_ms, checked_ms;
	uint64_t work; /* when `mib_due_ms` was set */
};

static struct buf filter;

int importer_setup(struct error *err)
{
	if (cgroup_reset(CGROUPS_DIR, err) < 0)
		return -1;
	return jail_compile(rules, ARRAY_LEN(rules), true, &filter, err);
}

int importer_fail_cancelled(struct error *err)
{
	return fail(err, ERR_UNAVAILABLE, "the import was cancelled");
}

int importer_fail_quota(uint64_t room_mib, struct error *err)
{
	return fail(err, ERR_EXHAUSTED,
		    "the image takes more than the %" PRIu64
		    " MiB that the team's quota of disk has room for",
		    room_mib);
}

static int fail_malformed(struct error *err)
{
	return fail(err, ERR_INTERNAL, "the importer sent a malformed report");
}

static int open_fds(struct run *run, struct error *err)
{
	int ends[2];

	run->fds[IMPORTER_FD_INPUT] = take_fd(&run->importer->input);
	lseek(run->fds[IMPORTER_FD_INPUT], 0, SEEK_SET); /* a stream is at its start */
	if (fcntl(run->fds[IMPORTER_FD_INPUT], F_SETFL, 0) < 0 ||
	    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
		return fail_errno(err, "start the importer");
	run->reports = ends[0];
	run->fds[IMPORTER_FD_REPORTS] = ends[1];
	for (int n = 0; n < IMPORTER_FD_REPORTS; n++)
		if ((run->fds[n] = open("/dev/null", O_RDWR | O_CLOEXEC)) < 0)
			return fail_errno(err, "start the importer");
	for (int n = IMPORTER_FD_BLOBS; n < IMPORTER_FD_COUNT; n++)
		if ((run->fds[n] = image_store_scratch(err)) < 0)
			return -1;
	return 0;
}

static int spawn(struct run *run, struct error *err)
{
	static char name[] = "importer", archive[] = "archive", tree[] = "tree";
	struct importer *importer = run->importer;
	AUTO_FD int cgroup =
		cgroup_open(CGROUPS_DIR, importer->number, IMPORTER_MEMORY_MIB, 1, err);
	const struct jail jail = {
		.path = IMPORTER_PATH,
		.argv = (char *const[]){ name, importer->is_tree ? tree : archive,
					 *importer->name ? importer->name : NULL, NULL },
		.uid = JAIL_UID_IMPORTER_FIRST + importer->number,
		.cgroup_fd = cgroup,
		.fds = run->fds,
		.fd_count = IMPORTER_FD_COUNT,
		.max_open_files = IMPORTER_FD_COUNT + 1,
		.oom_score_adj = JAIL_OOM_LAST,
		.filter = &filter,
	};
	pid_t pid;

	run->pidfd = cgroup < 0 ? -1 : jail_spawn(&jail, &pid, err);
	for (int n = 0; n < IMPORTER_FD_BLOBS; n++)
		drop_fd(&run->fds[n]);
	return MIN(run->pidfd, 0);
}

static void stop(struct run *run)
{
	siginfo_t end;

	if (run->pidfd >= 0) {
		syscall(SYS_pidfd_send_signal, run->pidfd, SIGKILL, NULL, 0);
		while (waitid(P_PIDFD, (id_t)run->pidfd, &end, WEXITED) < 0 && errno == EINTR)
			;
	}
	drop_fd(&run->pidfd);
	drop_fd(&run->reports);
	for (int n = 0; n < IMPORTER_FD_IMAGE; n++)
		drop_fd(&run->fds[n]);
}

/* Each of its files is another form of the same image, so only the largest counts. */
static int check_space(struct run *run, struct error *err)
{
	struct importer *importer = run->importer;
	const uint64_t room_mib = MIN(importer->room_mib, IMPORTER_LEN_MAX / MIB);
	uint64_t len = 0;
	struct capacity capacity;
	struct stat file;

	for (int n = IMPORTER_FD_BLOBS; n < IMPORTER_FD_COUNT; n++) {
		if (fstat(run->fds[n], &file) < 0)
			return fail_errno(err, "measure an import");
		len = MAX(len, (uint64_t)file.st_size);
	}
	pthread_mutex_lock(&importer->lock);
	importer->used_mib = len / MIB;
	pthread_mutex_unlock(&importer->lock);
	if (len / MIB > room_mib)
		return importer_fail_quota(room_mib, err);
	return capacity_measure(&capacity, err) < 0 ? -1 : capacity_check_disk(&capacity, err);
}

static int check_limits(struct run *run, struct error *err)
{
	const uint64_t now = clock_mono_ms();

	if (now > run->due_ms)
		return fail(err, ERR_DEADLINE, "the import took over the limit of %d hours",
			    IMPORTER_LIFE_HOURS);
	if (run->importer->is_pulled && run->importer->progress.stage <= IMPORTER_RECEIVING)
		run->mib_due_ms = now + IMPORTER_MIB_S * 1000UL;
	if (now > run->mib_due_ms)
		return fail(err, ERR_DEADLINE, "the import moved less than 1 MiB in %d seconds",
			    IMPORTER_MIB_S);
	if (now < run->checked_ms + CHECK_MS)
		return 0;
	run->checked_ms = now;
	return check_space(run, err);
}

static void set_progress(struct importer *importer, const struct importer_progress *progress)
{
	pthread_mutex_lock(&importer->lock);
	importer->progress = *progress;
	pthread_mutex_unlock(&importer->lock);
}

static int take_progress(struct run *run, const struct importer_progress *progress,
			 struct error *err)
{
	if (progress->stage > IMPORTER_WRITING)
		return fail_malformed(err);
	if (progress->work - run->work >= MIB) {
		run->work = progress->work;
		run->mib_due_ms = clock_mono_ms() + IMPORTER_MIB_S * 1000UL;
	}
	set_progress(run->importer, progress);
	return 0;
}

static bool is_digest_or_empty(char digest[IMAGE_DIGEST_SIZE])
{
	digest[IMAGE_DIGEST_SIZE - 1] = '\0';
	return !*digest || reference_is_digest(digest);
}

/* Or else the error that refuses it would quote whatever bytes it has. */
static bool is_name_or_empty(char name[IMAGE_REFERENCE_SIZE])
{
	struct reference unused;
	struct error ignored;

	name[IMAGE_REFERENCE_SIZE - 1] = '\0';
	return !*name || reference_parse(name, &unused, &ignored) == 0;
}

static int take_result(struct importer *importer, const struct importer_result *given,
		       struct reader config, struct error *err)
{
	struct importer_result *result = &importer->result;

	*result = *given;
	for (size_t i = 0; i < IMPORTER_NAMES_MAX; i++)
		if (!is_name_or_empty(result->names[i]))
			return fail_malformed(err);
	if (!is_digest_or_empty(result->id) || !is_digest_or_empty(result->digest) ||
	    !is_digest_or_empty(result->manifest) || !*result->id != importer->is_tree ||
	    result->layers > IMPORTER_LAYERS_MAX || result->files > INT32_MAX)
		return fail_malformed(err);
	buf_add(&importer->config, config.at, config.left);
	return 1;
}

/* Gives 1 for its last report. */
static int take_report(struct run *run, struct importer_report *report, struct error *err)
{
	const ssize_t len = message_receive(run->reports, report, MESSAGE_MAX, NULL);

	if (len == 0)
		return fail(err, ERR_INTERNAL, "the importer was killed, or crashed");
	if (len < (ssize_t)sizeof(*report))
		return fail_malformed(err);
	if (report->kind == IMPORTER_PROGRESS)
		return take_progress(run, &report->progress, err);
	if (report->kind == IMPORTER_DONE)
		return take_result(run->importer, &report->result,
				   reader_of(report + 1, (size_t)len - sizeof(*report)), err);
	if (report->kind != IMPORTER_FAILED)
		return fail_malformed(err);
	*err = report->error;
	error_sanitize(err);
	return -1;
}

static int await_result(struct run *run, struct error *err)
{
	AUTO_FREE struct importer_report *report = xcalloc(1, MESSAGE_MAX);
	int result = 0;

	run->due_ms = clock_mono_ms() + IMPORTER_LIFE_HOURS * 3600000UL;
	run->mib_due_ms = clock_mono_ms() + IMPORTER_MIB_S * 1000UL;
	while (result == 0) {
		struct pollfd waits[] = { { .fd = run->reports, .events = POLLIN },
					  { .fd = run->importer->cancel, .events = POLLIN } };

		poll(waits, ARRAY_LEN(waits), CHECK_MS);
		if (waits[1].revents)
			return importer_fail_cancelled(err);
		result = waits[0].revents ? take_report(run, report, err) : 0;
		if (result == 0)
			result = check_limits(run, err);
	}
	return MIN(result, 0);
}

static int hash_image(struct importer *importer, EVP_MD_CTX *hash, int fd, struct error *err)
{
	struct importer_progress progress = { IMPORTER_SEALING, .total = importer->size_mib * MIB };
	AUTO_FREE uint8_t *chunk = xcalloc(1, MIB);
	uint8_t digest[DIGEST_LEN];

	if (!hash || !EVP_DigestInit(hash, EVP_sha256()))
		return fail(err, ERR_INTERNAL, "OpenSSL cannot hash");
	for (; progress.done < progress.total; progress.done += MIB) {
		if (poll(&(struct pollfd){ .fd = importer->cancel, .events = POLLIN }, 1, 0) > 0)
			return importer_fail_cancelled(err);
		set_progress(importer, &progress);
		if (fd_read_at(fd, chunk, MIB, progress.done) < 0 ||
		    !EVP_DigestUpdate(hash, chunk, MIB))
			return fail_errno(err, "hash the image");
	}
	if (!EVP_DigestFinal(hash, digest, NULL))
		return fail(err, ERR_INTERNAL, "OpenSSL cannot hash");
	for (size_t i = 0; i < DIGEST_LEN; i++)
		snprintf(importer->root + 2 * i, 3, "%02x", digest[i]);
	return 0;
}

/* Its one other holder is dead, and had no call with which to pass the file on. */
static int seal(struct importer *importer, int fd, struct error *err)
{
	const off_t len = lseek(fd, 0, SEEK_END);
	EVP_MD_CTX *hash;
	int result;

	if (len <= 0 || (uint64_t)len > IMPORTER_LEN_MAX || (uint64_t)len % IMPORTER_IMAGE_ALIGN)
		return fail(err, ERR_INTERNAL, "the importer made an image of a wrong size");
	importer->size_mib = (uint64_t)len / MIB;
	sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WRITE); /* while it is being hashed */
	hash = EVP_MD_CTX_new();
	result = hash_image(importer, hash, fd, err);
	EVP_MD_CTX_free(hash);
	return result == 0 && fsync(fd) < 0 ? saved_fail(err, "store the image") : result;
}

int importer_run(struct importer *importer, struct error *err)
{
	struct run run = { importer, .pidfd = -1, .reports = -1 };
	AUTO_FD int image = -1;
	bool is_made;

	memset(run.fds, -1, sizeof(run.fds));
	is_made = open_fds(&run, err) == 0 && spawn(&run, err) == 0 && await_result(&run, err) == 0;
	stop(&run);
	image = run.fds[IMPORTER_FD_IMAGE];
	if (!is_made || seal(importer, image, err) < 0)
		return -1;
	importer->image = take_fd(&image);
	return 0;
}
