{{- if include "justright.confined" . }}
{{ include "justright.policy" (list . "vpas") }}
  matchConstraints:
    resourceRules:
      - operations: [CREATE, UPDATE, DELETE]
        apiGroups: [autoscaling.k8s.io]
        apiVersions: ["*"]
        resources: [verticalpodautoscalers, verticalpodautoscalers/status]
  variables:
    - name: isOwn
      expression: object.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'justright'
    - name: wasOwn
      expression: oldObject.metadata.?labels['app.kubernetes.io/managed-by'].orValue('') == 'justright'
    - name: isAdopted
      expression: >-
        {{ .Values.adopt }} && request.operation == 'UPDATE'
        && oldObject.metadata.?labels.creator.orValue('') == 'Fairwinds'
        && oldObject.metadata.?labels.source.orValue('') == 'goldilocks'
    - name: isStatus
      expression: request.?subResource.orValue('') == 'status'
  validations:
    - expression: variables.isStatus || request.operation == 'CREATE' || variables.wasOwn || variables.isAdopted
      message: Justright may change and delete only its own VPAs. Taking over those of Goldilocks needs the chart's value adopt.
      reason: Forbidden
    - expression: variables.isStatus || request.operation == 'DELETE' || variables.isOwn
      message: Justright must label its VPAs app.kubernetes.io/managed-by=justright.
      reason: Forbidden
    - expression: >-
        !variables.isStatus
        || oldObject.spec.?recommenders.orValue([]).exists(recommender, recommender.name.startsWith('justright'))
      message: Justright may answer only the VPAs that name one of its recommenders.
      reason: Forbidden
    {{- if not .Values.admissionPolicy.activeVpas }}
    # A missing mode evicts pods, and a startup boost applies in mode Off too.
    - expression: >-
        request.operation == 'DELETE' || (
        object.spec.?updatePolicy.?updateMode.orValue('') == 'Off'
        && !has(dyn(object.spec).startupBoost)
        && !object.spec.?resourcePolicy.?containerPolicies.orValue([]).exists(policy, has(dyn(policy).startupBoost)))
      message: This cluster lets Justright write no VPA that can restart or resize pods (admissionPolicy.activeVpas).
      reason: Forbidden
    {{- end }}
{{- end }}
