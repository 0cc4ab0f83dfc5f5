# shellcheck shell=bash
# Two test hosts, which are network namespaces joined by a veth pair called `wire`. make_hosts also
# writes `agent` into the working folder, which runs a command on one of them.
HOSTS=(10.77.0.1 10.77.0.2)
made=()

remove_hosts() {
    local name
    for name in "${made[@]}"; do
        ip netns pids "$name" | xargs -r kill -KILL 2>/dev/null || true
        ip netns delete "$name"
    done
}

on_host() {
    ip -netns "cohort-$$-${HOSTS[$1]}" "${@:2}"
}

make_hosts() {
    local i
    for i in 0 1; do
        ip netns add "cohort-$$-${HOSTS[i]}"
        made+=("cohort-$$-${HOSTS[i]}")
    done
    on_host 0 link add wire type veth peer name wire netns "${made[1]}"
    for i in 0 1; do
        on_host "$i" address add "${HOSTS[i]}/24" dev wire
        on_host "$i" link set wire up
        on_host "$i" link set lo up
    done
    # In place of ssh: the first argument is a host, and the rest a command. It gets a host name of
    # its own, or the hosts' ranks would meet in the same files of shared memory.
    cat >agent <<EOF
#!/bin/sh
host=\$1
shift
exec ip netns exec "cohort-$$-\$host" unshare --uts sh -c "hostname host-\${host##*.}; \$*"
EOF
    chmod +x agent
}

# Sets `launcher` to an mpirun with that many ranks on the first host, and on the second. Without the
# keepalive settings, it takes minutes to give up on a dead link.
place_ranks() {
    # shellcheck disable=SC2034
    launcher=(ip netns exec "${made[0]}" mpirun -np $(($1 + $2)) -H "${HOSTS[0]}:$1,${HOSTS[1]}:$2"
        --mca btl "tcp,vader,self" --mca plm_rsh_agent "$PWD/agent" --mca oob_tcp_keepalive_time 3
        --mca oob_tcp_keepalive_intvl 1 --mca oob_tcp_keepalive_probes 3)
}
