fence:
  enabled: false # removes AdmissionPolicy
