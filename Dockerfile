FROM python:3.11-slim AS build
RUN python -m venv /opt/dipserve
COPY constraints.txt /source/
# torch is most of the image, so it has a layer that changes to the source do not touch.
# TORCH is cpu, or the CUDA version that the GPU and its driver need, such as cu126 or cu130.
ARG TORCH=cu130
RUN /opt/dipserve/bin/pip install --no-cache-dir -c /source/constraints.txt torch \
        --no-deps --index-url "https://download.pytorch.org/whl/$TORCH" \
    && /opt/dipserve/bin/pip install --no-cache-dir -c /source/constraints.txt torch
COPY . /source
RUN /opt/dipserve/bin/pip install --no-cache-dir -c /source/constraints.txt /source

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home dipserve && install -d -o dipserve -m 700 /data
COPY --from=build /opt/dipserve /opt/dipserve
ENV PATH=/opt/dipserve/bin:$PATH DIPSERVE_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
CMD ["dipserve", "serve", "--host", "0.0.0.0"]
