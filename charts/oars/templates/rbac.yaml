{{- /* Takes (list $ NAME COMPONENT NAMESPACE RULES), and gives a role and its binding. The namespace "" is the cluster. */}}
{{- define "oars.grant" -}}
{{- $ := index . 0 }}
{{- $kind := empty (index . 3) | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "oars.metadata" (slice . 0 4) | nindent 2 }}
rules: {{- index . 4 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "oars.metadata" (slice . 0 4) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 1 | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ (get $.Values (index . 2)).serviceAccount.name | quote }}, namespace: {{ $.Release.Namespace | quote }}}
{{- end }}

{{- /* The rules below take (list $ COMPONENT). These are for wherever Applications can be. */}}
{{- define "oars.applicationRules" -}}
- {apiGroups: [argoproj.io], resources: [applications], verbs: [get, list, watch{{ if eq (last .) "worker" }}, patch{{ end }}]}
{{- if eq (last .) "worker" }}
- {apiGroups: [argoproj.io], resources: [applicationsets], verbs: [get]}
{{- end }}
- {apiGroups: [oars-cd.github.io], resources: [rolloutpolicies], verbs: [list, watch]}
{{- if eq (last .) "scheduler" }}
- {apiGroups: [oars-cd.github.io], resources: [rolloutpolicies/status], verbs: [update]}
{{- end }}
- {apiGroups: [""], resources: [events], verbs: [create]}
{{- $dashboard := (first .).Values.dashboard }}
{{- if and (eq (last .) "scheduler") $dashboard.enabled }}
- {apiGroups: [""], resources: [events], verbs: [list]}
{{- if $dashboard.writable }}
- {apiGroups: [argoproj.io], resources: [applications], verbs: [patch]}
- {apiGroups: [oars-cd.github.io], resources: [rolloutpolicies], verbs: [patch]}
{{- end }}
{{- end }}
{{- end }}

{{- define "oars.homeRules" -}}
{{- $values := (first .).Values }}
{{ include "oars.applicationRules" . }}
{{- /* Settings and pauses. RBAC cannot limit a create to the names oars-seal and oars-redis. */}}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [oars-argocd-line], verbs: [create, patch]}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create]}
- {apiGroups: [argoproj.io], resources: [appprojects], verbs: [get, list, watch]}
{{- /* To see Argo CD's own controller. */}}
- {apiGroups: [apps], resources: [deployments, statefulsets], verbs: [list, watch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- if eq (last .) "scheduler" }}
- {apiGroups: [argoproj.io], resources: [appprojects], verbs: [patch{{ if include "oars.defaultProject" (first .) }}, create{{ end }}]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [oars-last-good-settings], verbs: [create, patch]}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, update, patch, delete]}
{{- if and $values.dashboard.enabled $values.dashboard.writable }}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [oars-pause], verbs: [update]}
{{- end }}
{{- if $values.argocd.enabled }}
{{- /* To label a cluster's Secret with its version, for ApplicationSets. */}}
- {apiGroups: [""], resources: [secrets], verbs: [patch]}
{{- end }}
{{- else }}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [oars-scheduler], verbs: [get]}
{{- end }}
{{- end }}

{{- define "oars.destinationRules" -}}
{{- $values := (first .).Values }}
{{- $scheduler := eq (last .) "scheduler" }}
{{- range $values.rbac.resources }}
- {apiGroups: {{ toJson .apiGroups }}, resources: {{ toJson .resources }}, verbs: {{ $scheduler | ternary "[get, list, watch]" "['*']" }}}
{{- end }}
{{- if not $values.rbac.namespaces }}
{{ include "oars.applicationRules" . }}
{{- if not $scheduler }}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [rolloutpolicies.oars-cd.github.io], verbs: [watch]}
{{- else }}
{{- /* To notice new kinds. */}}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
{{- if eq $values.autoscaling.mode "builtin" }}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [extension-apiserver-authentication], verbs: [get, list, watch]}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{- if .Values.rbac.create }}
{{- range $component := list "scheduler" "worker" }}
{{- include "oars.grant" (list $ (print "oars-" $component) $component $.Release.Namespace (include "oars.homeRules" (list $ $component))) }}
{{- $rules := include "oars.destinationRules" (list $ $component) }}
{{- range $.Values.rbac.namespaces | default (list "") }}
{{- include "oars.grant" (list $ (printf "oars:%s:%s" $.Release.Namespace $component) $component . $rules) }}
{{- end }}
{{- end }}
{{- end }}

{{- /* An Argo CD in namespaced mode has such a Secret already, and its settings are not the chart's to change. */}}
{{- if and .Values.rbac.namespaces (not .Values.argocd.enabled) }}
---
apiVersion: v1
kind: Secret
metadata:
  {{- include "oars.metadata" (list . "oars-in-cluster" "scheduler") | nindent 2 }}
    argocd.argoproj.io/secret-type: cluster
data:
  name: {{ b64enc "in-cluster" }}
  server: {{ b64enc "https://kubernetes.default.svc" }}
  namespaces: {{ join "," .Values.rbac.namespaces | b64enc | quote }}
{{- end }}
