# tpm2-tss: its enhanced system API on OpenSSL, for the commands that seal and unseal a key.
. rootfs-build/sysroot/common.sh
enter src:tpm2-tss
commands=(CreatePrimary Create Load Unseal FlushContext StartAuthSession Policy{PCR,GetDigest}
	PCR_{Extend,Read} GetCapability ReadPublic NV_ReadPublic)
sources=(src/tss2-{mu,sys,esys}/*.c src/util/{log,key-value-parse}.c src/util-io/io.c
	src/tss2-tcti/{tcti-{common,device},tctildr,tctildr-nodl}.c src/tss2-rc/tss2_rc.c
	src/tss2-sys/api/Tss2_Sys_{Get,Set,Execute,Initialize,Finalize}*.c)
for command in "${commands[@]}"; do
	sources+=("src/tss2-esys/api/Esys_$command.c" "src/tss2-sys/api/Tss2_Sys_$command.c")
done
mapfile -t sources < <(printf '%s\n' "${sources[@]}" | grep -v mbed | sort -u)
archive tss2 "-std=c99 -D_GNU_SOURCE -DOSSL -DTCTI_DEVICE -DNO_DL -DMAXLOGLEVEL=0 -Iinclude/tss2 \
-Isrc -Isrc/tss2-sys -Isrc/tss2-esys -Isrc/tss2-mu" "${sources[@]}"
install -Dm644 -t "$OUT/include/tss2" include/tss2/*.h
