# SQLite, without loadable extensions.
. rootfs-build/sysroot/common.sh
enter src:sqlite3
./configure --disable-tcl --disable-readline
make sqlite3.c
archive sqlite3 "-DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_OMIT_DEPRECATED -DSQLITE_DQS=0 \
-DSQLITE_DEFAULT_MEMSTATUS=0 -DHAVE_USLEEP -DHAVE_FDATASYNC" sqlite3.c
cp sqlite3.h "$OUT/include"
