# The subshell is the first process of the session's namespaces, so they end with it. It stays while any other
# process is there, and touches the file "$1" to say so. USR1 says that a command is on its way in.
trap : HUP INT TERM USR1
(
    left=4 pause=1
    trap 'left=4' USR1
    trap 'left=1 pause=0.01' TERM
    echo ready
    exec >/dev/null
    while [ "$left" -gt 0 ]; do
        true >"$1"
        sleep "$pause"
        kill -0 -1 || left=$((left - 1))
    done
)
exit
