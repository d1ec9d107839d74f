/*
 * tpm.c - sealed objects under the owner's storage key, with tpm2-tss. The kernel's resource
 * manager frees what a connection has loaded.
 * Runs in: steward.
 */
#include "tpm.h"

#include <openssl/sha.h>
#include <string.h>
#include <tss2/tss2_esys.h>
#include <tss2/tss2_mu.h>
#include <tss2/tss2_rc.h>
#include <tss2/tss2_tcti_device.h>

#define DEVICE "/dev/tpmrm0"
#define UNSEAL_TRIES 30
#define NO_SESSIONS ESYS_TR_NONE, ESYS_TR_NONE, ESYS_TR_NONE
#define ONLY(session) session, ESYS_TR_NONE, ESYS_TR_NONE
#define AES_128_CFB { .algorithm = TPM2_ALG_AES, .keyBits.aes = 128, .mode.aes = TPM2_ALG_CFB }
/* NODA, or each power cut would count towards a lock-out. */
#define STAYS (TPMA_OBJECT_FIXEDTPM | TPMA_OBJECT_FIXEDPARENT | TPMA_OBJECT_NODA)

/* Failure sticks: TRY() does nothing once `status` is set. */
struct tpm {
	TSS2_TCTI_CONTEXT *link;
	ESYS_CONTEXT *esys;
	TSS2_RC status;
};

#define TRY(tpm, call) ((tpm)->status = (tpm)->status ? (tpm)->status : (call))

static TPML_PCR_SELECTION select_pcrs(uint32_t mask)
{
	return (TPML_PCR_SELECTION){
		1, { { TPM2_ALG_SHA256, 3, { (uint8_t)mask, (uint8_t)(mask >> 8) } } }
	};
}

static struct tpm connect_tpm(void)
{
	struct tpm tpm = { 0 };
	size_t size = 0;

	TRY(&tpm, Tss2_Tcti_Device_Init(NULL, &size, DEVICE));
	tpm.link = xcalloc(1, MAX(size, 1));
	TRY(&tpm, Tss2_Tcti_Device_Init(tpm.link, &size, DEVICE));
	TRY(&tpm, Esys_Initialize(&tpm.esys, tpm.link, NULL));
	return tpm;
}

static int finish(struct tpm *tpm, const char *what, struct error *err)
{
	if (tpm->esys) {
		Esys_Finalize(&tpm->esys);
		Tss2_Tcti_Finalize(tpm->link);
	}
	free(tpm->link);
	if (tpm->status)
		return fail(err, ERR_UNAVAILABLE, "the TPM does not %s: %s", what,
			    Tss2_RC_Decode(tpm->status));
	return 0;
}

static void read_pcr(struct tpm *tpm, unsigned number, uint8_t value[PCR_LEN])
{
	const TPML_PCR_SELECTION selection = select_pcrs(1U << number);
	AUTO_FREE TPML_DIGEST *values = NULL;

	TRY(tpm, Esys_PCR_Read(tpm->esys, NO_SESSIONS, &selection, NULL, NULL, &values));
	if (values && values->count == 1 && values->digests[0].size == PCR_LEN)
		memcpy(value, values->digests[0].buffer, PCR_LEN);
	else
		TRY(tpm, TPM2_RC_HASH);
}

int tpm_measure(uint8_t measurement[PCR_LEN], struct error *err)
{
	struct tpm tpm = connect_tpm();

	read_pcr(&tpm, 11, measurement);
	return finish(&tpm, "tell what was started", err);
}

bool tpm_is_present(void)
{
	uint8_t measurement[PCR_LEN];
	struct error ignored;

	return access(DEVICE, F_OK) == 0 && tpm_measure(measurement, &ignored) == 0;
}

/* The same each time, as it is derived from the TPM's seed. */
static ESYS_TR make_parent(struct tpm *tpm)
{
	const TPM2B_PUBLIC template = { .publicArea = {
						.type = TPM2_ALG_ECC,
						.nameAlg = TPM2_ALG_SHA256,
						.objectAttributes =
							STAYS | TPMA_OBJECT_SENSITIVEDATAORIGIN |
							TPMA_OBJECT_USERWITHAUTH |
							TPMA_OBJECT_RESTRICTED |
							TPMA_OBJECT_DECRYPT,
						.parameters
							.eccDetail = { .symmetric = AES_128_CFB,
								       .scheme.scheme =
									       TPM2_ALG_NULL,
								       .curveID =
									       TPM2_ECC_NIST_P256,
								       .kdf.scheme =
									       TPM2_ALG_NULL },
					} };
	ESYS_TR parent = ESYS_TR_NONE;

	TRY(tpm, Esys_CreatePrimary(tpm->esys, ESYS_TR_RH_OWNER, ONLY(ESYS_TR_PASSWORD),
				    &(TPM2B_SENSITIVE_CREATE){ 0 }, &template, &(TPM2B_DATA){ 0 },
				    &(TPML_PCR_SELECTION){ 0 }, &parent, NULL, NULL, NULL, NULL));
	return parent;
}

static ESYS_TR start_session(struct tpm *tpm, ESYS_TR parent, TPM2_SE kind, TPMA_SESSION hiding)
{
	const TPMT_SYM_DEF cipher = AES_128_CFB;
	ESYS_TR session = ESYS_TR_NONE;

	TRY(tpm, Esys_StartAuthSession(tpm->esys, parent, ESYS_TR_NONE, NO_SESSIONS, NULL, kind,
				       &cipher, TPM2_ALG_SHA256, &session));
	TRY(tpm, Esys_TRSess_SetAttributes(tpm->esys, session, hiding, hiding));
	return session;
}

/* An empty digest stands for the PCRs as they are. */
static void require_pcrs(struct tpm *tpm, ESYS_TR session, const TPM2B_DIGEST *digest)
{
	const TPML_PCR_SELECTION selection = select_pcrs(1U << 7 | 1U << 11 | 1U << 12);

	TRY(tpm, Esys_PolicyPCR(tpm->esys, session, NO_SESSIONS, digest, &selection));
}

static TPM2B_DIGEST make_policy(struct tpm *tpm, const uint8_t measurement[PCR_LEN])
{
	const ESYS_TR trial = start_session(tpm, ESYS_TR_NONE, TPM2_SE_TRIAL, 0);
	AUTO_FREE TPM2B_DIGEST *policy = NULL;
	TPM2B_DIGEST digest = { .size = PCR_LEN };
	uint8_t pcrs[3][PCR_LEN] = { 0 };

	read_pcr(tpm, 7, pcrs[0]);
	memcpy(pcrs[1], measurement, PCR_LEN);
	SHA256(pcrs[0], sizeof(pcrs), digest.buffer);
	require_pcrs(tpm, trial, &digest);
	TRY(tpm, Esys_PolicyGetDigest(tpm->esys, trial, NO_SESSIONS, &policy));
	return policy ? *policy : (TPM2B_DIGEST){ 0 };
}

int tpm_seal(struct reader key, const uint8_t measurement[PCR_LEN], struct buf *out,
	     struct error *err)
{
	struct tpm tpm = connect_tpm();
	const TPM2B_PUBLIC template = { .publicArea = {
						.type = TPM2_ALG_KEYEDHASH,
						.nameAlg = TPM2_ALG_SHA256,
						.objectAttributes = STAYS,
						.authPolicy = make_policy(&tpm, measurement),
						.parameters.keyedHashDetail.scheme.scheme =
							TPM2_ALG_NULL,
					} };
	const ESYS_TR parent = make_parent(&tpm);
	const ESYS_TR session = start_session(&tpm, parent, TPM2_SE_HMAC, TPMA_SESSION_DECRYPT);
	TPM2B_SENSITIVE_CREATE secret = { .sensitive.data.size = (uint16_t)key.left };
	AUTO_FREE TPM2B_PRIVATE *private = NULL;
	AUTO_FREE TPM2B_PUBLIC *public = NULL;
	uint8_t bytes[sizeof(*private) + sizeof(*public)];
	size_t len = 0;

	reader_copy(&key, secret.sensitive.data.buffer,
		    MIN(key.left, sizeof(secret.sensitive.data.buffer)));
	TRY(&tpm,
	    Esys_Create(tpm.esys, parent, ONLY(session), &secret, &template, &(TPM2B_DATA){ 0 },
			&(TPML_PCR_SELECTION){ 0 }, &private, &public, NULL, NULL, NULL));
	TRY(&tpm, Tss2_MU_TPM2B_PRIVATE_Marshal(private, bytes, sizeof(bytes), &len));
	TRY(&tpm, Tss2_MU_TPM2B_PUBLIC_Marshal(public, bytes, sizeof(bytes), &len));
	buf_add(out, bytes, len);
	return finish(&tpm, "seal a key", err);
}

static int try_unseal(struct reader sealed, struct buf *out, bool *is_disturbed, struct error *err)
{
	struct tpm tpm = connect_tpm();
	const ESYS_TR parent = make_parent(&tpm);
	const ESYS_TR session = start_session(&tpm, parent, TPM2_SE_POLICY, TPMA_SESSION_ENCRYPT);
	AUTO_FREE TPM2B_SENSITIVE_DATA *key = NULL;
	TPM2B_PRIVATE private = { 0 };
	TPM2B_PUBLIC public = { 0 };
	ESYS_TR object = ESYS_TR_NONE;
	size_t at = 0;

	TRY(&tpm, Tss2_MU_TPM2B_PRIVATE_Unmarshal(sealed.at, sealed.left, &at, &private));
	TRY(&tpm, Tss2_MU_TPM2B_PUBLIC_Unmarshal(sealed.at, sealed.left, &at, &public));
	TRY(&tpm, Esys_Load(tpm.esys, parent, ONLY(ESYS_TR_PASSWORD), &private, &public, &object));
	if (tpm.status)
		return finish(&tpm, "know the disk's key, so it is another one or was cleared",
			      err);
	require_pcrs(&tpm, session, &(TPM2B_DIGEST){ 0 });
	TRY(&tpm, Esys_Unseal(tpm.esys, object, ONLY(session), &key));
	*is_disturbed = tpm.status == TPM2_RC_PCR_CHANGED;
	if (key)
		buf_add(out, key->buffer, key->size);
	return finish(&tpm, "release the disk's key, as Secure Boot or the system has changed",
		      err);
}

/* Any PCR that changes meanwhile spoils a try, and the kernel measures each module that it loads.
 */
int tpm_unseal(struct reader sealed, struct buf *out, struct error *err)
{
	for (int tries = 1;; tries++) {
		bool is_disturbed = false;
		const int result = try_unseal(sealed, out, &is_disturbed, err);

		if (!is_disturbed || tries == UNSEAL_TRIES)
			return result;
	}
}

int tpm_lock(struct error *err)
{
	static const uint8_t event[] = "Redoubt opens its data";
	TPML_DIGEST_VALUES digests = { 1, { { .hashAlg = TPM2_ALG_SHA256 } } };
	struct tpm tpm = connect_tpm();

	SHA256(event, sizeof(event) - 1, digests.digests[0].digest.sha256);
	TRY(&tpm, Esys_PCR_Extend(tpm.esys, ESYS_TR_PCR11, ONLY(ESYS_TR_PASSWORD), &digests));
	return finish(&tpm, "lock", err);
}
