# Joins libraries into one tree.
for input; do
	cp -al "$input/include" "$input/lib" "$OUT"
	cat "$input/build.packages" >>"$OUT/build.packages"
done
