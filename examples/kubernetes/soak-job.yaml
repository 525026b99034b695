# A soak whose controller is a Job, and goes on where it stopped in each new pod. It runs as the
# account of role.yaml, and needs a claim `shakedown-evidence` and these two files:
#   kubectl create configmap shakedown-soak --from-file=contract.yaml --from-file=pod.yaml=gpu-pod.yaml
#   kubectl apply --filename soak-job.yaml
#   kubectl exec job/shakedown-soak -- shakedown status /evidence/soak
apiVersion: batch/v1
kind: Job
metadata:
  name: shakedown-soak
spec:
  backoffLimit: 20
  podReplacementPolicy: Failed # one controller at a time
  podFailurePolicy:
    rules:
      - action: Ignore
        onPodConditions: [{type: DisruptionTarget, status: "True"}]
      # These are verdicts, or bad input. Another pod would begin a new soak.
      - action: FailJob
        onExitCodes: {operator: In, values: [1, 2, 3, 4]}
  template:
    spec:
      serviceAccountName: shakedown
      restartPolicy: Never
      hostname: shakedown-soak # part of the name by which it finds the last controller's pods
      terminationGracePeriodSeconds: 120
      # Add a nodeSelector that keeps it off the nodes under test.
      containers:
        - name: controller
          # It needs shakedown and kubectl.
          image: registry.example.com/shakedown:1
          command:
            - shakedown
            - run
            - soak
            - --approve
            - --launcher=kubernetes
            - --pod-template=/config/pod.yaml
            - --contract=/config/contract.yaml
            - --out=/evidence/soak
          volumeMounts:
            - {name: config, mountPath: /config}
            - {name: evidence, mountPath: /evidence}
      volumes:
        - name: config
          configMap: {name: shakedown-soak}
        - name: evidence
          persistentVolumeClaim: {claimName: shakedown-evidence}
