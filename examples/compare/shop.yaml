# Six hours of a small shop: traffic that rises and falls, a cache, and an hourly report.
version: 2
config:
  trackedObjects:
    apps/v1.Deployment: {}
    apps/v1.StatefulSet: {}
    batch/v1.CronJob: {trackLifecycle: true}
events:
- ts: 1767250800
  deleted_objs: []
  applied_objs:
  - {apiVersion: v1, kind: Namespace, metadata: {name: shop}}
  - apiVersion: apps/v1
    kind: StatefulSet
    metadata: {name: cache, namespace: shop}
    spec:
      replicas: 3
      serviceName: cache
      selector: {matchLabels: {app: cache}}
      template:
        metadata: {labels: {app: cache}}
        spec:
          containers:
          - {name: cache, image: "cache:1", resources: {requests: {cpu: 500m, memory: 14Gi}}}
  - &web
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web, namespace: shop}
    spec: &web-spec
      replicas: 4
      selector: {matchLabels: {app: web}}
      template:
        metadata: {labels: {app: web}}
        spec:
          containers:
          - {name: web, image: "web:1", resources: {requests: {cpu: "1", memory: 1Gi}}}
  - &checkout
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: checkout, namespace: shop}
    spec: &checkout-spec
      replicas: 2
      selector: {matchLabels: {app: checkout}}
      template:
        metadata: {labels: {app: checkout}}
        spec:
          containers:
          - {name: checkout, image: "checkout:1", resources: {requests: {cpu: 1500m, memory: 3Gi}}}
  - apiVersion: batch/v1
    kind: CronJob
    metadata: {name: report, namespace: shop}
    spec:
      schedule: 20 * * * *
      jobTemplate:
        spec:
          parallelism: 3
          completions: 3
          template:
            spec:
              restartPolicy: Never
              containers:
              - {name: report, image: "report:1", resources: {requests: {cpu: "5", memory: 8Gi}}}
- ts: 1767253500
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 8}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 3}}
- ts: 1767256800
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 14}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 5}}
- ts: 1767259800
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 22}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 8}}
- ts: 1767263700
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 15}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 5}}
- ts: 1767267600
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 9}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 3}}
- ts: 1767272400
  deleted_objs: []
  applied_objs:
  - {<<: *web, spec: {<<: *web-spec, replicas: 4}}
  - {<<: *checkout, spec: {<<: *checkout-spec, replicas: 2}}
index:
  v1.Namespace: {shop: 0}
  apps/v1.Deployment: {shop/web: 0, shop/checkout: 0}
  apps/v1.StatefulSet: {shop/cache: 0}
  batch/v1.CronJob: {shop/report: 0}
pod_lifecycles:
- gvk: batch/v1.CronJob
  name: shop/report
  hash: 0
  runs:
  - Finished: [1767252000, 1767252900]
  - Finished: [1767252000, 1767253200]
  - Finished: [1767252000, 1767253500]
...
