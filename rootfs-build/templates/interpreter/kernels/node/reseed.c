/*
 * reseed.c - an addon that reseeds OpenSSL each time that it is loaded: Node has no call for that.
 * Runs in: a guest's Node, which supplies OpenSSL's symbol.
 */
int RAND_poll(void);
void *napi_register_module_v1(void *env, void *exports);

void *napi_register_module_v1(void *env, void *exports)
{
	(void)env;
	if (RAND_poll() != 1)
		__builtin_trap(); /* going on would repeat another sandbox's keys */
	return exports;
}
