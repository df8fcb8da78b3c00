FROM rust:1.95-bookworm AS build
WORKDIR /src
COPY Cargo.toml Cargo.lock README.md ./
COPY src src
COPY themes themes
RUN cargo build --release --locked

FROM debian:bookworm-slim
# The authorities that AWS's endpoints are checked against.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/target/release/albscope /usr/local/bin/
USER 65532:65532
ENTRYPOINT ["albscope"]
CMD ["run"]
