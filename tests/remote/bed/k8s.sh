#!/usr/bin/env bash
# Kubernetes on the hosts of hosts.sh: the control plane on head; containerd, a kubelet and 8 fake
# nvidia.com/gpu on each node. There is no cluster DNS and no kube-proxy. Nothing can be pulled:
# the one image is localhost/testbed:1, busybox with this machine's C library.
# Usage: [TESTBED=FOLDER] k8s.sh COMMAND
#   check            fail, saying why, if this machine cannot run Kubernetes
#   up [N]           start it with nodes n1..nN (default 3), after `hosts.sh up`
#   env              print the variables that a client on head needs
#   kubectl ARGV...  run kubectl on head
#   down             end the nodes and their pods; `hosts.sh down` does this and ends the rest
set -euo pipefail
# shellcheck source=tests/remote/bed/common.sh
source "$(dirname "$0")/common.sh"
state=$TESTBED/k8s
image=localhost/testbed:1
export PATH=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/shakedown/k8s/bin:$PATH
export KUBECONFIG=$state/kubeconfig KUBECACHEDIR=$state/cache NO_PROXY='*'

kube() {
    on head kubectl "$@"
}

# daemon LOG HOST COMMAND...
daemon() {
    setsid --fork "$scripts/hosts.sh" on "${@:2}" </dev/null >"$state/$1.log" 2>&1
}

check() {
    local controller
    need etcd kube-apiserver kube-scheduler kube-controller-manager kubelet kubectl
    need containerd ctr runc /usr/lib/cni/bridge iptables busybox openssl
    for controller in cpu cpuacct cpuset memory devices freezer pids; do
        if ! grep -q "^[0-9]*:$controller:" /proc/self/cgroup ||
            [[ ! -w /sys/fs/cgroup/$controller/cgroup.procs ]]; then
            die "the nodes need writable cgroup v1, one controller to a mount: $controller is not"
        fi
    done
}

# The same image serves as the pods' sandbox.
build_image() {
    local root=image/root applet library
    mkdir -p $root/bin
    mkdir -m 1777 $root/tmp
    cp "$(command -v busybox)" $root/bin/
    for applet in $(busybox --list); do
        [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
    done
    {
        ldd "$BASH" | awk '$1 ~ /^\// { print $1 }' # the loader
        ldconfig -p | awk '$1 ~ /^lib(c|m|dl|rt|pthread|asan|ubsan|stdc\+\+|gcc_s)\.so\./ { print $NF }'
    } | while read -r library; do install -D "$library" "$root$library"; done
    tar -C $root -cf image/layer.tar .
    cat >image/config.json <<END
{"architecture": "$(uname -m | sed 's/x86_64/amd64/; s/aarch64/arm64/')", "os": "linux",
 "config": {"Env": ["PATH=/bin"], "Cmd": ["sleep", "2147483647"]},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <image/layer.tar | cut -c1-64)"]}}
END
    cat >image/manifest.json <<END
[{"Config": "config.json", "RepoTags": ["$image"], "Layers": ["layer.tar"]}]
END
    tar -C image -cf image.tar manifest.json config.json layer.tar
}

quietly() {
    "$@" >/dev/null 2>&1
}

start_control_plane() {
    local token
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30 -subj /CN=head \
        -addext subjectAltName=IP:10.77.0.1 -keyout key.pem -out cert.pem 2>openssl.log
    token=$(openssl rand -hex 16)
    echo "$token,admin,1,system:masters" >tokens.csv
    cat >kubeconfig <<END
apiVersion: v1
kind: Config
current-context: testbed
contexts: [{name: testbed, context: {cluster: testbed, user: admin}}]
clusters:
  - name: testbed
    cluster: {server: "https://10.77.0.1:6443", certificate-authority: "$state/cert.pem"}
users: [{name: admin, user: {token: "$token"}}]
END
    daemon etcd head etcd --data-dir etcd --unsafe-no-fsync \
        --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
        --listen-peer-urls http://127.0.0.1:2380
    daemon apiserver head kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --bind-address 10.77.0.1 --advertise-address 10.77.0.1 \
        --tls-cert-file cert.pem --tls-private-key-file key.pem --token-auth-file tokens.csv \
        --authorization-mode RBAC --allow-privileged --service-account-issuer https://head \
        --service-account-key-file cert.pem --service-account-signing-key-file key.pem \
        --service-cluster-ip-range 10.96.0.0/24 --kubelet-preferred-address-types InternalIP
    await 120 quietly kube get --raw /readyz
    daemon scheduler head kube-scheduler --kubeconfig kubeconfig --leader-elect=false \
        --secure-port 0
    daemon controller head kube-controller-manager --kubeconfig kubeconfig --leader-elect=false \
        --secure-port 0 --service-account-private-key-file key.pem --root-ca-file cert.pem \
        --flex-volume-plugin-dir "$state/flex"
}

start_node() {
    local node=$1 folder=$state/$1 subnet=10.244.${1#n}.0/24 host
    mkdir -p "$folder"/{cni,kubelet,sysctl}
    cat >"$folder/containerd.toml" <<END
version = 2
root = "$folder/root"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
  address = "$folder/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "$image"
  restrict_oom_score_adj = true # root may lack CAP_SYS_RESOURCE
  disable_apparmor = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "/usr/lib/cni"
    conf_dir = "$folder/cni"
END
    cat >"$folder/cni/10.conflist" <<END
{"cniVersion": "0.4.0", "name": "testbed", "plugins": [
  {"type": "bridge", "bridge": "cni0", "isGateway": true,
   "ipam": {"type": "host-local", "subnet": "$subnet",
            "routes": [{"dst": "10.244.0.0/16"}, {"dst": "10.77.0.0/24"}]}}]}
END
    cat >"$folder/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$folder/containerd.sock
# Only the test hosts can reach the kubelet.
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
makeIPTablesUtilChains: false
resolvConf: ""
volumePluginDir: $folder/flex
# Or a fullish disk makes the kubelet delete the only image.
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 100Mi}
END
    while read -r host; do
        [[ $host == "$node" ]] ||
            ip -n "$(namespace "$host")" route replace "$subnet" via "$(address "$node")"
    done <"$TESTBED/hosts/list"
    daemon "$node" "$node" "$scripts/k8s.sh" _enter_cgroups "$node"
}

# Gives the node a cgroup root of its own, below the caller's so that the caller's limits hold.
enter_cgroups() {
    local controller path parent group
    while IFS=: read -r _ controller path; do
        controller=${controller#name=}
        parent=/sys/fs/cgroup/${controller:-unified}${path%/}
        [[ -d $parent ]] || continue
        group=$parent/$(namespace "$1")
        echo "$group" >>"$state/cgroups"
        mkdir "$group"
        if [[ $controller == cpuset ]]; then
            cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
            cat "$parent/cpuset.mems" >"$group/cpuset.mems"
        fi
        echo $$ >"$group/cgroup.procs"
    done <<<"$(</proc/self/cgroup)"
    exec unshare --cgroup --mount "$scripts/k8s.sh" _boot "$1"
}

# Runs in the node's cgroup namespace and becomes its kubelet.
boot() {
    local folder=$state/$1 controller path setting file
    umount --recursive /sys/fs/cgroup
    mount -t tmpfs tmpfs /sys/fs/cgroup
    while IFS=: read -r _ controller _; do
        [[ -n $controller ]] || continue
        path=/sys/fs/cgroup/${controller#name=}
        mkdir "$path"
        mount -t cgroup -o "${controller/#name=/none,name=}" cgroup "$path"
    done </proc/self/cgroup
    for path in /run /var/lib /var/log; do mount -t tmpfs tmpfs $path; done
    # The kubelet would set these for the whole machine. Show it the values that it wants instead.
    for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
        kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
        file=$folder/sysctl/$(basename "${setting%=*}")
        echo "${setting#*=}" >"$file"
        mount --bind "$file" "/proc/sys/${setting%=*}"
    done
    mount --make-rshared /
    containerd --config "$folder/containerd.toml" >"$state/$1-containerd.log" 2>&1 &
    await 60 test -S "$folder/containerd.sock"
    ctr --address "$folder/containerd.sock" --namespace k8s.io images import "$state/image.tar"
    exec kubelet --config "$folder/kubelet.yaml" --kubeconfig "$KUBECONFIG" \
        --root-dir "$folder/kubelet" --node-ip "$(address "$1")"
}

untainted() {
    local taints
    taints=$(kube get nodes --output 'jsonpath={.items[*].spec.taints}') && [[ -z $taints ]]
}

up() {
    local count=${1:-3} nodes node gpus='{"nvidia.com/gpu": "8"}'
    check
    [[ -f $TESTBED/hosts/n$count/pid ]] || die "Kubernetes needs 'hosts.sh up $count' first."
    mkdir "$state" || die "Kubernetes is already up in $TESTBED."
    trap 'tail -n 10 "$state"/*.log >&2' EXIT
    cd "$state"
    mapfile -t nodes < <(seq -f 'n%g' "$count")
    build_image
    start_control_plane
    for node in "${nodes[@]}"; do start_node "$node"; done
    for node in "${nodes[@]}"; do
        kube wait --for=create "node/$node" --timeout=120s
        kube patch node "$node" --subresource=status --type=merge \
            --patch "{\"status\": {\"capacity\": $gpus, \"allocatable\": $gpus}}"
    done
    kube wait --for=condition=Ready nodes --all --timeout=120s
    kube wait --for=create serviceaccount/default --timeout=120s
    await 120 untainted
    trap - EXIT
}

# Kills what is in the nodes' cgroups, and succeeds once they are gone. Pods have network
# namespaces of their own, so only their cgroups tell that they belong to this bed.
remove_cgroups() {
    local group pids left=0
    while read -r group; do
        [[ -d $group ]] || continue
        mapfile -t pids < <(find "$group" -name cgroup.procs -exec cat {} +)
        ((${#pids[@]} == 0)) || kill -KILL "${pids[@]}" || true
        # A frozen process does not die.
        find "$group" -name freezer.state -exec sh -c 'echo THAWED >"$1"' sh {} \; || true
        find "$group" -depth -type d -exec rmdir {} + || left=1
    done <"$state/cgroups" 2>/dev/null
    return $left
}

case ${1:-} in
check) check ;;
up) up "${2:-}" ;;
env) for name in PATH KUBECONFIG KUBECACHEDIR NO_PROXY; do echo "$name=${!name}"; done ;;
kubectl) kube "${@:2}" ;;
down) [[ ! -f $state/cgroups ]] || await 60 remove_cgroups ;;
_enter_cgroups) enter_cgroups "$2" ;;
_boot) boot "$2" ;;
*) usage ;;
esac
