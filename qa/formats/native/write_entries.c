/*
 * write_entries.c - has a stored node propose what a bare one never holds: a token, an admission,
 * and a root image. Each goes to etcd/KEY. make_entries.py runs it, on a folder named `data`.
 */
/* Only a tick of a running cluster would call its put(). */
#include "node/footing.c" /* NOLINT(bugprone-suspicious-include) */

#include "entries.h"
#include "root.h"

static void apply_proposal(bool is_kept)
{
	struct reader r = buf_reader(&steps);

	for (struct step step; step_next(&r, &step);) {
		if (step.type != STEP_PUT)
			continue;
		take_entry(step.key, step.value);
		if (is_kept)
			put_beneath(AT_FDCWD, path_of("etcd/%s", step.key).text, step.value);
	}
}

static const char *invite(bool is_kept)
{
	struct reader r;

	assert_ok(cluster_call_invite(&(struct call){ 0 }, &err));
	apply_proposal(is_kept);
	r = buf_reader(&answer);
	return reader_text(&r);
}

static void write_admission(void)
{
	struct reader invitation;
	struct node_ca ca;

	assert_ok(redeem(invite(false)));
	apply_proposal(true);
	invitation = buf_reader(&answer);
	assert_ok(charter_accept(&invitation, &ca, &err));
	put_file("given/admitted.pem", ca.certificate);
}

static void write_root_image(void)
{
	assert_ok(mkdir(IMAGES_DIR, 0700));
	put_file(place_of(ROOT_IMAGE).text, ROOT_IMAGE_TEXT);
	TEXT_COPY(upload.digest, ROOT_IMAGE);
	assert_ok(put(NULL, &err));
	apply_proposal(true);
}

int main(int argc, char **argv)
{
	assert_int_equal(argc, 2);
	assert_ok(chdir(argv[1]));
	enter_root();
	node_start();
	assert_ok(mkdir("given", 0700));
	put_file("given/token", invite(true));
	write_admission();
	write_root_image();
	return 0;
}
