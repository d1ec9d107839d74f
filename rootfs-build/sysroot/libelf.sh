# libelf, for libbpf.
. rootfs-build/sysroot/common.sh
enter src:elfutils
# Only elfutils' programs need argp, fts and obstack, which musl lacks.
./configure --disable-{nls,debuginfod,libdebuginfod,demangler,symbol-versioning} \
	--without-{bzlib,lzma,zstd} ac_cv_search_{argp_parse,fts_close,_obstack_free}='none required'
make -C libelf libelf.a CFLAGS="$CFLAGS -Wno-error"
make -C lib eu-search.o CFLAGS="$CFLAGS -Wno-error"
ar rs libelf/libelf.a lib/eu-search.o
cp libelf/libelf.a "$OUT/lib"
cp libelf/{libelf,gelf}.h "$OUT/include"
