# A trace with faults in it, for docs/lint.md.
version: 2
config:
  trackedObjects:
    apps/v1.Deployment: {}
events:
- ts: 1750000000
  applied_objs:
  - apiVersion: apps/v1
    kind: Deployment
    metadata: {name: till, namespace: shop}
    spec:
      replicas: 2
      selector:
        matchLabels: {app: till}
      template:
        metadata:
          labels: {app: till}
        spec:
          containers:
          - name: till
            image: example.com/till:1
            env:
            - name: PAYMENTS_KEY
              valueFrom:
                secretKeyRef: {name: payments, key: key}
    status: {readyReplicas: 2}
  deleted_objs: []
index:
  apps/v1.Deployment: {shop/till: 0}
pod_lifecycles: []
