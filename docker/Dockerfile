# From the top of the checkout: docker build -f docker/Dockerfile -t walpost .
FROM debian:13-slim AS build
RUN apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    g++ cmake ninja-build pkg-config dpkg-dev file libpq-dev librdkafka-dev rapidjson-dev \
    libabsl-dev libcli11-dev libpcre2-dev libyaml-cpp-dev libspdlog-dev libssl-dev \
    libcpp-httplib-dev prometheus-cpp-dev zlib1g-dev libbrotli-dev libcurl4-openssl-dev libkrb5-dev
COPY . /src
RUN cmake -S /src -B /build -G Ninja -DCMAKE_UNITY_BUILD=ON -DWALPOST_WERROR=ON \
    && cmake --build /build --parallel "$(nproc)" \
    && cd /build && cpack && mv walpost_*.deb /walpost.deb

FROM debian:13-slim
COPY --from=build /walpost.deb /tmp/walpost.deb
RUN groupadd --gid 10001 walpost \
    && useradd --uid 10001 --gid 10001 --home-dir /var/lib/walpost walpost \
    && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends /tmp/walpost.deb \
    && chmod 755 /etc/walpost \
    && apt-get clean && rm -rf /tmp/walpost.deb /var/lib/apt/lists/*
USER 10001:10001
ENV HOME=/var/lib/walpost WALPOST_LISTEN=0.0.0.0:8083
EXPOSE 8083
ENTRYPOINT ["walpost"]
CMD ["--help"]
