/*
 * pem.c - the appliance parses the PEM, and has limits of its own.
 * Runs in: redoubt.
 */
#include "pem.h"

#include <string.h>

#include "client.h"
#include "lib/conf.h"
#include "lib/file.h"

#define PEM_MAX (256 * KIB)

int pem_add(json_t *request, const char *member, const char *path, struct error *err)
{
	AUTO_BUF struct buf pem = { 0 };

	if (!path)
		return 0;
	if (file_read(AT_FDCWD, path, PEM_MAX, &pem, err) < 0)
		return -1;
	if (strlen((char *)pem.data) != pem.len || !strstr((char *)pem.data, "-----BEGIN"))
		return fail(err, ERR_INVALID,
			    "%.100s is not PEM: save it as UTF-8 text, not as DER or UTF-16", path);
	return member_set_text(request, member, conf_trim((char *)pem.data), err);
}
