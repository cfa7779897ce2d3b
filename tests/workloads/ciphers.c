// SPDX-License-Identifier: GPL-2.0-or-later
/* OpenSSL's hashes and ciphers, on fresh pages so that its assembly takes page faults. */
#include "workload.h"

#include <openssl/evp.h>

#define BYTES MIB

static unsigned char *fresh_pages(void)
{
	unsigned char *pages = PRIVATE_MAPPING(BYTES + PAGE, READ_WRITE);

	CHECK(pages != MAP_FAILED);
	return pages;
}

static SITE void hash(const EVP_MD *algorithm)
{
	unsigned char sum[EVP_MAX_MD_SIZE];

	CHECK(EVP_Digest(fresh_pages(), BYTES, sum, NULL, algorithm, NULL));
}

static SITE void encrypt_with(const EVP_CIPHER *algorithm)
{
	const unsigned char key[EVP_MAX_KEY_LENGTH] = { 1 };
	EVP_CIPHER_CTX *context = EVP_CIPHER_CTX_new();
	int written;

	CHECK(EVP_EncryptInit(context, algorithm, key, key));
	CHECK(EVP_EncryptUpdate(context, fresh_pages(), &written, fresh_pages(), BYTES));
	EVP_CIPHER_CTX_free(context);
}

int main(void)
{
	hash(EVP_sha1());
	hash(EVP_sha256());
	hash(EVP_sha512());
	encrypt_with(EVP_aes_128_gcm());
	encrypt_with(EVP_chacha20_poly1305());
	return 0;
}
