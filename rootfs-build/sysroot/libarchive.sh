# libarchive: tar in its dialects, gzip and zstd, to read and to write. Names are never recoded.
. rootfs-build/sysroot/common.sh
enter src:libarchive
./configure --disable-{shared,bsdtar,bsdcat,bsdcpio,bsdunzip,acl,xattr,dependency-tracking} \
	--without-{bz2lib,libb2,iconv,lz4,lzma,lzo2,cng,openssl,xml2,expat}
cd libarchive || exit
archive archive "-DHAVE_CONFIG_H -I.. -I." \
	archive_{acl,check_magic,entry,options,random,read,string,string_sprintf,util,virtual,write}.c \
	archive_entry_{copy_stat,link_resolver,sparse,stat,xattr}.c \
	archive_read_{data_into_fd,open_fd,open_filename,open_memory,set_options}.c \
	archive_read_support_{filter_{gzip,none,zstd},format_{empty,raw,tar}}.c \
	archive_write_{open_fd,open_filename,open_memory,set_options}.c \
	archive_write_{add_filter_{gzip,none,zstd},set_format_{gnutar,pax,raw,ustar}}.c

# The tar writers need one function from the file that names every format.
# shellcheck disable=SC2086 # each holds several words
$CC $CFLAGS -DHAVE_CONFIG_H -I.. -I. -c archive_write_set_format.c -o formats.o
ld -r --gc-sections -u __archive_write_entry_filetype_unsupported formats.o -o filetype.o
ar rs "$OUT/lib/libarchive.a" filetype.o
cp archive.h archive_entry.h "$OUT/include"
