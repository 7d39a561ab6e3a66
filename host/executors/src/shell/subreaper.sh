# Runs the command, writes its exit status to descriptor 0, and stays while any descendant lives.
set -- "$FLATRUN_COMMAND" "$FLATRUN_SHELL"
unset FLATRUN_COMMAND FLATRUN_KEEPER FLATRUN_SHELL
command -v "$2" >/dev/null || set -- "$1" /bin/sh
trap : HUP INT QUIT TERM
# This shell's own remarks, such as "Killed", are no part of the output.
exec 3>&2 2>/dev/null
(exec "$2" -c -- "$1" </dev/null 2>&3 3>&-)
set -- $?
exec >/dev/null 3>&-
# The host may be gone by now.
trap '' PIPE
echo "$1" >&0
while children=; read -r children </proc/$$/task/$$/children; [ -n "$children" ]; do
    command -p sleep 1 || [ $? -gt 128 ] || break
done
