# From the project's root: docker build -f deploy/Dockerfile -t streamnb .
# For an encoder, add: --build-arg EXTRAS=[meaning]
FROM python:3.12-slim
ARG EXTRAS=
ENV HF_HOME=/var/lib/streamnb/hub
# numba's cache is keyed by CPU, so the kernels are built for any x86-64 or ARM machine.
ENV NUMBA_CACHE_DIR=/var/cache/streamnb NUMBA_CPU_NAME=generic STREAMNB_STATE=/var/lib/streamnb/state
COPY pyproject.toml README.md /src/
COPY streamnb /src/streamnb
RUN pip install --no-cache-dir "/src$EXTRAS" && rm -r /src \
 && useradd --uid 10001 --no-create-home streamnb \
 && install -d -o streamnb /var/lib/streamnb /var/cache/streamnb
USER 10001
RUN python -m streamnb.engine.warmup
VOLUME /var/lib/streamnb
EXPOSE 8470
ENTRYPOINT ["streamnb"]
CMD ["run", "--listen", "0.0.0.0:8470"]
