{{/* Where the sidecar of a config management plugin listens. */}}
{{- define "oars.pluginFolder" }}/home/argocd/cmp-server/plugins{{ end }}

{{/*
Describes the workers' plugin sidecars, which are the containers that mount that folder. Without any it gives nothing.
  count    how many they are
  user     whom they run as. Only that user may connect to their sockets
  sockets  the name of the folder's volume
  program  the name of the volume in which they look for argocd-cmp-server, if any does
*/}}
{{- define "oars.plugins" -}}
{{- $worker := .Values.worker }}
{{- $found := dict }}
{{- $users := list }}
{{- range concat ($worker.initContainers | default list) ($worker.sidecars | default list) }}
{{- $mounts := dict }}
{{- range .volumeMounts }}{{ $_ := set $mounts (clean .mountPath) .name }}{{ end }}
{{- $runs := or .restartPolicy (has . ($worker.sidecars | default list)) }}
{{- if and $runs (hasKey $mounts (include "oars.pluginFolder" $)) }}
{{- $found = merge $found (dict "sockets" (get $mounts (include "oars.pluginFolder" $)) "program" (get $mounts "/var/run/argocd")) }}
{{- $user := dig "securityContext" "runAsUser" (dig "runAsUser" "" ($.Values.pods.securityContext | default dict)) . }}
{{- $users = append $users (kindIs "string" $user | ternary "" (int64 $user | toString)) }}
{{- else if and $runs (eq (base (first (concat (.command | default list) (list "")))) "argocd-cmp-server") }}
{{- fail (printf "sidecar %s runs a plugin, and must mount a volume at %s for the worker to find it" .name (include "oars.pluginFolder" $)) }}
{{- end }}
{{- end }}
{{- if or (gt (len (uniq $users)) 1) (has "0" $users) }}
{{- fail "the workers' plugin sidecars must all have one securityContext.runAsUser, and not 0: only that user can connect to them" }}
{{- end }}
{{- with $users }}{{ merge $found (dict "count" (len .) "user" (first .)) | toYaml }}{{ end }}
{{- end }}

{{/* Takes (list $ PLUGINS), and gives the parts that the worker's pod needs for them. */}}
{{- define "oars.pluginParts" -}}
{{- $ := index . 0 }}
{{- $plugins := index . 1 }}
args:
  - --plugin-sockets={{ include "oars.pluginFolder" $ }}
  - --plugin-count={{ $plugins.count }}
env:
  {{- /* Every rollout and restart changes it, and an autoscaler does not. */}}
  - name: OARS_PLUGIN_REVISION
    valueFrom:
      fieldRef: {fieldPath: "metadata.labels['pod-template-hash']"}
mounts:
  - {name: {{ quote $plugins.sockets }}, mountPath: {{ include "oars.pluginFolder" $ }}}
  - {name: worker-token, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
volumes:
  - {name: {{ quote $plugins.sockets }}, emptyDir: {}}
  {{- /* A plugin runs what a repository holds, so the token, which can write to the cluster, is the worker's alone. */}}
  - name: worker-token
    projected:
      sources:
        - serviceAccountToken: {path: token}
        - configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}
        - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
{{- with $plugins.program }}
  - {name: {{ quote . }}, emptyDir: {}}
initContainers:
  - name: copyutil
    image: {{ required "worker.pluginServerImage must name an image of Argo CD, which has argocd-cmp-server" $.Values.worker.pluginServerImage | quote }}
    {{- /* Under its own name, it gives a plugin's git the password. */}}
    command: [/bin/sh, -ec, "cd /var/run/argocd; cp --remove-destination /usr/local/bin/argocd .; ln -sf argocd argocd-cmp-server"]
    resources: {{- toYaml $.Values.worker.resources | nindent 6 }}
    {{- include "oars.containerSecurity" $ | nindent 4 }}
    volumeMounts:
      - {name: {{ quote . }}, mountPath: /var/run/argocd}
{{- end }}
{{- end }}
