# The server's image: one static program and the CA roots that notifications trust.
#
#   docker build .                                      from source
#   docker build --target prebuilt -f Dockerfile DIR    from what .ci/build-programs made

FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
# Unlike RUSTFLAGS, this leaves procedural macros alone, which cannot be static.
RUN cargo rustc --release --locked --bin operations-apiserver -- -C target-feature=+crt-static \
 && install -D -m 755 target/release/operations-apiserver /image/usr/local/bin/operations-apiserver \
 && install -D -m 644 /etc/ssl/certs/ca-certificates.crt /image/etc/ssl/certs/ca-certificates.crt

FROM scratch AS runtime
LABEL org.opencontainers.image.title=kube-operations org.opencontainers.image.licenses=Apache-2.0
# A number, so that the kubelet can tell that it is not root. Any other works as well.
USER 65532:65532
EXPOSE 8443
ENTRYPOINT ["/usr/local/bin/operations-apiserver"]

# The context is the image's whole file system.
FROM runtime AS prebuilt
COPY . /

FROM runtime
COPY --from=build /image /
