{{/*
The binding of a policy, and the start of the policy itself, up to its own rules. Takes the chart's root and a name.
It concerns Justright's account alone, and refuses when it can't be evaluated.
*/}}
{{- define "justright.policy" -}}
{{- $root := first . }}
{{- $name := printf "%s.%s" (last .) (include "justright.clusterWideName" $root) -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "justright.labels" $root | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels:
    {{- include "justright.labels" $root | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: justright
      expression: request.userInfo.username == 'system:serviceaccount:{{ $root.Release.Namespace }}:{{ include "justright.name" $root }}'
{{- end -}}
