# OpenSSL: TLS 1.2 and 1.3 with current algorithms, and nothing loaded at run time.
. rootfs-build/sysroot/common.sh
enter src:openssl
./Configure linux-x86_64 --prefix=/ --libdir=lib --openssldir=/etc/ssl enable-ec_nistp_64_gcc_128 \
	no-{shared,pic,module,dso,engine,legacy,autoload-config,apps,tests,docs,ui-console,async} \
	no-{ssl3,tls1,tls1_1,dtls,quic,comp,srp,srtp,psk,nextprotoneg,ssl-trace} \
	no-{cmp,ct,ts,ocsp,ec2m,dsa,slh-dsa,sm2,sm3,sm4,siv,ocb} \
	no-{aria,bf,camellia,cast,des,idea,md4,mdc2,rc2,rc4,rmd160,seed,whirlpool}
# Its own would hold the time and our paths, so that no two builds were alike.
SOURCE_DATE_EPOCH=0 perl util/mkbuildinf.pl gcc linux-x86_64 >crypto/buildinf.h
make build_libs
cp libssl.a libcrypto.a "$OUT/lib"
install -Dm644 -t "$OUT/include/openssl" include/openssl/*.h
