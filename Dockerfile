# `make image` lays the files out, and passes their folder as the context.
FROM scratch
# For a kubeconfig that has no certificate authority, because its endpoint is publicly signed.
COPY --chmod=0555 etc /etc
COPY --chmod=0555 mhc-manager /mhc-manager
USER 65532:65532
ENTRYPOINT ["/mhc-manager"]
