# From the repository's root: docker build -f deploy/Dockerfile -t ctxstore:0.1.0 .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry \
    --mount=type=cache,target=/src/target,sharing=locked \
    cargo build --release --locked -p ctxstore && cp target/release/ctxstore /ctxstore

# A stage of its own, so that `--build-context binary=FOLDER` can supply a binary and skip the build.
FROM scratch AS binary
COPY --from=build /ctxstore /

FROM scratch AS model
ARG MODEL=https://huggingface.co/Xenova/all-MiniLM-L6-v2/resolve/751bff37182d3f1213fa05d7196b954e230abad9
ADD --checksum=sha256:afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1 ${MODEL}/onnx/model_quantized.onnx /model/onnx/
ADD --checksum=sha256:07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3 ${MODEL}/vocab.txt /model/

FROM gcr.io/distroless/cc-debian12:nonroot
# Downloads arrive readable by root alone.
COPY --from=model --chmod=0555 /model /usr/share/ctxstore/model
COPY --from=binary --chmod=0555 /ctxstore /usr/local/bin/ctxstore
ENV CTXSTORE_MODEL_DIR=/usr/share/ctxstore/model
# A number, since Kubernetes cannot tell that a name is not root.
USER 65532:65532
EXPOSE 7410
ENTRYPOINT ["/usr/local/bin/ctxstore"]
CMD ["--help"]
