# `make image` builds the static binary, and passes its folder as the context.
# Kubeconfigs carry their own certificate authorities, so the image needs nothing else.
FROM scratch
COPY --chmod=0555 mhc-manager /mhc-manager
USER 65532:65532
ENTRYPOINT ["/mhc-manager"]
