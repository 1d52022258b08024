# $1 is the folder. Each line of input is the id of the program to watch, or empty for none.
trap '' HUP INT TERM
program=
while read -r line && [ "$line" != now ]; do program=$line; done

children() {
    # Small Linux images have no pgrep, and macOS has no /proc.
    if [ -r /proc/self/status ]; then
        grep -l "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d/ -f3
    else
        pgrep -P "$1"
    fi
}

# A stopped process starts no more children, and still is the parent of those it has. The group that it leads, if any,
# also holds processes whose parent is gone.
stopped=
stop() {
    for target in "-$1" "$1"; do kill -s STOP -- "$target" && stopped="$stopped $target"; done
    for child in $(children "$1"); do stop "$child"; done
}

# All stop before any is killed, so that none acts on the cut-off output of another. They end before the folder goes:
# without its kubeconfig, kubectl would turn to the cluster that it runs in.
[ -z "$program" ] || stop "$program"
for target in $stopped; do kill -s KILL -- "$target"; done
rm -rf -- "$1"
