# Any Linux image with cargo 1.95, a C compiler and glibc's ldd will do. Nothing here names an
# architecture: the build stage runs on the platform that is asked for.
ARG BUILD_IMAGE=rust:1.95-bookworm

FROM ${BUILD_IMAGE} AS build
WORKDIR /src
# Only what .dockerignore lets through.
COPY . .
RUN cargo build --locked --release --bin fixpoint
# The image is the binary and the shared libraries it links, at the paths it looks for them.
RUN install -D target/release/fixpoint /rootfs/usr/local/bin/fixpoint \
 && for library in $(ldd target/release/fixpoint | grep -o '/[^ ]*'); do \
      install -D "$library" "/rootfs$library" || exit; \
    done

FROM scratch
LABEL org.opencontainers.image.title="fixpoint" \
      org.opencontainers.image.description="A Kubernetes admission webhook that stops writes which change nothing" \
      org.opencontainers.image.licenses="Apache-2.0"
COPY --from=build /rootfs /
COPY LICENSE /
ENV PATH=/usr/local/bin
# Numeric, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8443 8080
ENTRYPOINT ["/usr/local/bin/fixpoint"]
CMD ["--help"]
