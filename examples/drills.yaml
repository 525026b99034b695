# Five kinds of drill on a Slurm cluster: shakedown run drills --contract drills.yaml --dry-run
# The scripts in site/ stand for your own. Every command runs where you start `shakedown run`.
version: 1
name: pod-a-drills
cluster: {nodes: 'gpu[001-032]'}

drills:
  # Not `sinfo --states=idle`, which lists drained nodes too.
  in_service: sinfo -hN -o '%N %t' | awk '$2 ~ /^(idle|alloc|mix|comp|plnd)[-+]?$/ {print $1}'
  list:
    - id: rail
      kind: path
      fault: One of gpu007's two storage links is disabled at its switch
      inject: site/port disable gpu007 storage0
      confirm: site/port is-down gpu007 storage0
      blast_radius: gpu007
      observer: the network team
      expected: Traffic moves to the other link within 10 s, an alarm is raised, and the job goes on
      abort: &abort
        when: A second link goes down, or storage degrades further
        unless: site/fabric-is-calm
      rollback: site/port enable gpu007 storage0
      proof: site/port is-up gpu007 storage0
      hold: 2 min
      path: {check: ssh gpu007 site/reach-storage, recovers: before-rollback, within: 10 s}
      alarm: {check: site/alert-is-firing LinkDown gpu007, within: 90 s}
      counters: {read: ssh gpu007 ethtool -S storage1, unchanged: [link_downed, port_rcv_errors]}
      # site/train starts the reference job with srun, as docs/drills.md shows.
      job: {run: "site/train rail 'gpu[005-008]'", expect: survives, stall: 60 s, rate: 95%}

    - id: server
      kind: server
      fault: gpu012 is powered off, during a storage rebuild and collective traffic
      inject: site/power off gpu012
      blast_radius: "gpu[009-012]"
      target: gpu012
      observer: the data center's shift lead
      expected: Nothing new is placed on gpu012, and the job runs again within 15 min
      abort: *abort
      rollback: site/power on gpu012 && site/await-boot gpu012 && scontrol update nodename=gpu012 state=resume
      proof: srun --nodelist=gpu012 --immediate=20 true
      hold: 8 min
      wait: 30 min
      admission: {submit: srun --nodes=16 --immediate=20 hostname, expect: admitted, after: 6 min}
      job: {run: "site/train server 'gpu[009-012]'", expect: dies, rate: 95%}
      restart: {run: "site/train server 'gpu[013-016]'", within: 15 min}
      beside:
        rebuild: site/rebuild-one-target --wait
        traffic: while site/all-reduce 'gpu[001-004]'; do :; done

    - id: controller
      kind: control
      fault: The primary slurmctld is stopped
      inject: ssh ctl1 sudo -n systemctl stop slurmctld
      blast_radius: "gpu[001-032]"
      observer: the scheduler team
      expected: The backup takes over within 3 min, and the job does not notice
      abort: *abort
      rollback: ssh ctl1 sudo -n systemctl start slurmctld
      proof: scontrol ping | grep -q 'primary.* UP'
      hold: 5 min
      management: {check: squeue --noheader >/dev/null, outage: 3 min}
      job: {run: "site/train controller 'gpu[001-004]'", expect: survives, stall: 60 s}

    - id: restart
      kind: restart
      fault: The job's allocation is cancelled
      inject: scancel --name=drill-restart --user="$USER"
      blast_radius: "gpu[001-008]"
      observer: the training team
      expected: On other nodes, it goes on from its newest checkpoint within 10 min
      abort: *abort
      rollback: "true"
      proof: scontrol ping
      job: {run: "site/train restart 'gpu[001-004]'", expect: dies}
      restart: {run: "site/train restart 'gpu[005-008]'", within: 10 min}

    - id: exporter
      kind: monitoring
      fault: The exporter on gpu020 is stopped
      inject: ssh gpu020 sudo -n systemctl stop node-exporter
      confirm: ssh gpu020 '! systemctl is-active --quiet node-exporter'
      blast_radius: gpu020
      observer: the on-call engineer
      expected: The monitor shows a gap for that time
      abort: *abort
      rollback: ssh gpu020 sudo -n systemctl start node-exporter
      proof: ssh gpu020 systemctl is-active --quiet node-exporter
      hold: 3 min
      monitoring:
        query: site/history "$SHAKEDOWN_NODE" "$SHAKEDOWN_FROM" "$SHAKEDOWN_UNTIL"
        interval: 15 s
