# Valid objects in which every text that anonymize must hide holds the word "acme".
apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: acme, labels: {acme.com/team: "7741"}}, spec: {finalizers: [kubernetes]}}
- apiVersion: v1
  kind: Node
  metadata:
    name: acme-small
    labels: {kubernetes.io/hostname: acme-small, topology.kubernetes.io/zone: z1, acme.com/gen: "3"}
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110"}
- apiVersion: v1
  kind: Node
  metadata:
    name: acme-large
    labels:
      {kubernetes.io/hostname: acme-large, topology.kubernetes.io/zone: z2, acme.com/gen: "17179869184", name: acme}
  spec:
    providerID: acme://acme-large
    podCIDR: 172.29.77.0/24
    taints: [{key: acme.com/pool, value: acme-x, effect: NoSchedule}]
  status:
    allocatable: {cpu: "8", memory: 32Gi, pods: "110", acme.com/fpga: "2"}
    addresses: [{type: InternalIP, address: 172.29.77.1}, {type: Hostname, address: acme-large}]
    images: [{names: ["acme.com/web:latest"], sizeBytes: 900000000}]
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: acme-high}, value: 9, description: acme}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: acme-robot, namespace: acme}}
- apiVersion: v1
  kind: ConfigMap
  metadata: {name: acme-config, namespace: acme}
  data: {acme.conf: "acme = 1\n", host: acme}
  binaryData: {acme.bin: YWNtZQ==}
- apiVersion: v1
  kind: Secret
  metadata: {name: acme-tls, namespace: acme}
  type: kubernetes.io/tls
  data: {tls.crt: YWNtZQ==, tls.key: YWNtZQ==}
- apiVersion: v1
  kind: Secret
  metadata: {name: acme-pull, namespace: acme}
  type: kubernetes.io/dockerconfigjson
  stringData: {.dockerconfigjson: '{"auths": {"acme.com": {}}}'}
- apiVersion: v1
  kind: Service
  metadata: {name: acme-web, namespace: acme}
  spec: {selector: {acme: acme-web}, ports: [{name: acme-http, port: 80, targetPort: acme-http}]}
- apiVersion: networking.k8s.io/v1
  kind: Ingress
  metadata: {name: acme-web, namespace: acme}
  spec:
    rules:
    - host: www.acme.com
      http:
        paths: [{path: /acme, pathType: Prefix, backend: {service: {name: acme-web, port: {number: 80}}}}]
- apiVersion: apps/v1
  kind: Deployment
  metadata:
    name: acme-web
    namespace: acme
    annotations: {acme.com/note: "Ask Acme\nfirst"}
    finalizers: [acme.com/hold]
  spec:
    replicas: 3
    strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 25%}}
    selector: {matchLabels: null, matchExpressions: [{key: acme, operator: In, values: [acme-web]}]}
    template:
      metadata: {labels: {acme: acme-web, app.kubernetes.io/name: acme-web}}
      spec:
        serviceAccountName: acme-robot
        priorityClassName: acme-high
        hostname: acme
        securityContext: {seLinuxChangePolicy: Recursive}
        imagePullSecrets: [{name: acme-pull}]
        hostAliases: [{ip: 172.29.77.2, hostnames: [db.acme.com]}, {ip: "fe80::77:1", hostnames: [acme]}]
        dnsConfig: {nameservers: [172.29.77.3], searches: [acme.com]}
        nodeSelector: {name: acme}
        tolerations: [{key: acme.com/pool, value: acme-x, effect: NoSchedule}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms:
              - matchExpressions:
                - {key: acme.com/gen, operator: Gt, values: ["8589934592"]}
                - {key: topology.kubernetes.io/zone, operator: In, values: [z2]}
                matchFields: [{key: metadata.name, operator: In, values: [acme-large]}]
        initContainers: [{name: acme-init, image: "acme.com/init@sha256:acme", command: [acme]}]
        containers:
        - name: acme-web
          image: acme.com/web
          args: [--acme, Always]
          workingDir: /acme
          ports: [{name: acme-http, containerPort: 80}]
          resources: {limits: {cpu: 500m, acme.com/fpga: "1"}}
          securityContext: {capabilities: {drop: [ALL]}}
          readinessProbe: {httpGet: {path: /acme, port: acme-http, httpHeaders: [{name: X-Acme, value: acme}]}}
          envFrom: [{prefix: ACME_, configMapRef: {name: acme-config}}]
          env:
          - {name: ACME_PIN, value: "7741"}
          - {name: ACME_HOST, valueFrom: {configMapKeyRef: {name: acme-config, key: host}}}
          - {name: ACME_APP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: "metadata.labels['acme']"}}}
          - {name: ACME_CPU, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}
          volumeMounts: [{name: acme-config, mountPath: /etc/acme, subPath: acme.conf}]
        volumes:
        - {name: acme-config, configMap: {name: acme-config, items: [{key: acme.conf, path: acme/a}]}}
        - {name: acme-host, hostPath: {path: /var/acme, type: Directory}}
        - {name: acme-san, iscsi: {iqn: "iqn.2001-04.com.acme:a", lun: 0, targetPortal: acme}}
        - {name: acme-tmp, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
- apiVersion: batch/v1
  kind: CronJob
  metadata: {name: acme-report, namespace: acme}
  spec:
    schedule: "*/5 * * * MON-SAT"
    timeZone: Europe/Oslo
    jobTemplate:
      spec:
        template:
          spec: {restartPolicy: Never, containers: [{name: acme, image: "acme:2"}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: acme-web-5d8f-x
    namespace: acme
    labels: {pod-template-hash: 5d8f}
    ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: acme-web-5d8f, uid: acme, controller: true}]
  spec: {containers: [{name: acme, image: acme}]}
  status: {containerStatuses: [{name: acme, allocatedResources: {cpu: 100m}}]}
- apiVersion: v1
  kind: Pod
  metadata:
    name: acme-report-29166666-x
    namespace: acme
    ownerReferences: [{apiVersion: batch/v1, kind: Job, name: acme-report-29166666, uid: acme, controller: true}]
  spec: {containers: [{name: acme, image: acme}]}
- apiVersion: networking.k8s.io/v1
  kind: NetworkPolicy
  metadata: {name: acme, namespace: acme}
  spec:
    podSelector: {}
    egress: [{to: [{ipBlock: {cidr: "fe80::/32", except: ["fe80:0:1::/48"]}}]}]
- apiVersion: rbac.authorization.k8s.io/v1
  kind: RoleBinding
  metadata: {name: acme, namespace: acme}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: acme}
  subjects: [{kind: ServiceAccount, name: acme-robot, namespace: acme}, {kind: User, name: acme}]
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: acme, namespace: acme}, spec: {hard: {services: "5"}}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: acme, namespace: default}, spec: {hard: {requests.acme.com/fpga: "1"}}}
- {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: acme}, roleRef: {kind: ClusterRole, name: acme}}
- apiVersion: autoscaling/v1
  kind: HorizontalPodAutoscaler
  metadata: {name: acme-20240115, namespace: acme}
  spec: {scaleTargetRef: {kind: ReplicationController, name: acme}, maxReplicas: 3}
- apiVersion: networking.k8s.io/v1
  kind: IngressClass
  metadata: {name: acme}
  spec: {controller: acme.com/ingress, parameters: {apiGroup: acme.com, kind: Settings, name: acme, scope: Cluster}}
- {apiVersion: discovery.k8s.io/v1, kind: EndpointSlice, metadata: {name: acme, namespace: acme}, addressType: FQDN, endpoints: [{addresses: [db.acme.com]}]}
- apiVersion: admissionregistration.k8s.io/v1
  kind: MutatingWebhookConfiguration
  metadata: {name: acme}
  webhooks:
  - name: hook.acme.com
    sideEffects: None
    reinvocationPolicy: IfNeeded
    admissionReviewVersions: [v1]
    clientConfig: {service: {name: acme, namespace: acme}}
    matchConditions: [{name: acme, expression: "object.metadata.name == 'acme'"}]
    rules: [{apiGroups: [acme.com], apiVersions: [v1], resources: [acmes], operations: [UPDATE], scope: Namespaced}]
- apiVersion: resource.k8s.io/v1
  kind: ResourceClaim
  metadata: {name: acme, namespace: acme}
  spec:
    devices:
      requests: [{name: acme, exactly: {deviceClassName: acme, allocationMode: All}}]
      config: [{opaque: {driver: acme.com, parameters: {acme: {kind: Acme}}}}]
- apiVersion: v1
  kind: Pod
  metadata: {name: acme-batch, namespace: acme}
  spec:
    containers: [{name: acme, image: acme, resources: {limits: {kubernetes.io/acme-cpu: 500m}}}]
    volumes: [{name: acme, quobyte: {registry: "acme:7861", volume: acme}}]
- apiVersion: example.com/v1
  kind: Run
  metadata: {name: acme-run, namespace: acme}
  spec:
    acmeCustomers: {acme: {kind: Acme, name: acme, schedule: "TZ=acme 1 1 1 1 1", requests: {acme: acme}, fieldPath: acme}}
    stages:
    - replicas: 2
      template:
        spec:
          nodeSelector: {kubernetes.io/hostname: acme-small}
          containers: [{name: acme, image: acme}]
