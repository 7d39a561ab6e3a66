# The subshell is PID 1 of the session's namespaces, so they end when it exits. It runs while any other process is in
# them, and touches a file in the folder "$1" as a heartbeat. USR1 tells it to stay, since a command is about to enter.
exists() { [ -e "$1" ] || [ -L "$1" ]; }

# Renames each path that exists among those in the list "$1/$2".
set_aside() {
    while IFS= read -r path; do
        exists "$path" || continue
        to=$path.made-in-sandbox count=1
        while exists "$to"; do
            count=$((count + 1))
            to=$path.$count.made-in-sandbox
        done
        printf '%s\n%s\n' "$path" "$to" >>"$1/moved"
        mv -T "$path" "$to"
    done <"$1/$2"
}

trap : HUP INT TERM USR1
(
    left=4 pause=1
    trap 'left=4' USR1
    trap 'left=1 pause=0.01' TERM
    echo ready
    exec >/dev/null
    while [ "$left" -gt 0 ]; do
        true >"$1/alive"
        sleep "$pause"
        set_aside "$1" at-once
        kill -0 -1 && continue
        left=$((left - 1))
        set_aside "$1" at-end
    done
)
exit
