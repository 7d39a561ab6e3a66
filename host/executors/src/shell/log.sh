# Copies its input to "$1.new", which becomes "$1.old" after 2,048 reads. So a log holds the end, and at most 16 MiB.
while dd bs=4096 count=2048 of="$1.new" && [ -s "$1.new" ]; do
    mv -f "$1.new" "$1.old" || break
done
# If the disk is full, the job must still be able to write.
exec cat
