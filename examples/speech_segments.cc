// Prints when someone speaks in a recording. Usage: speech_segments silero_vad.onnx recording.wav
//
// The model is Silero's voice-activity detector, which judges 32 ms at a time and carries a state. Wrapped in a scan,
// it runs over the whole recording as one native function.
#include <gyre/gyre.h>
#include <gyre/onnx.h>
#include <sndfile.hh>

#include <algorithm>
#include <cstdio>
#include <numbers>
#include <string>
#include <vector>

using namespace gyre;

constexpr int64_t rate = 16000, chunk = 512, context = 64;

// Interpolates with a windowed sinc, which also removes the tones that the lower of the two rates cannot hold.
Tensor resample(Tensor samples, int from) {
  if (from == rate) return samples;
  const double cutoff = std::min(1.0, double{rate} / from), reach = 8 / cutoff;
  const Tensor times = expand_dims(arange(samples.size() * rate / from, f64) * from / rate, 1);
  const Tensor taps = floor(times) + arange(-static_cast<int>(reach), static_cast<int>(reach) + 1, f64);
  const Tensor phase = astype(taps - times, f32) * (std::numbers::pi * cutoff);
  const Tensor weights = where(phase == 0, 1, sin(phase) / phase) * square(cos(phase / 16)) * cutoff;
  return sum(weights * take(samples, astype(maximum(taps, 0), i64), 0, OutOfRange::zero), 1);
}

// One channel at 16 kHz, whatever the file has.
Tensor read_recording(const std::string& path) {
  SndfileHandle file(path);
  if (file.error() != 0) throw FileError("cannot read " + path + ": " + file.strError());
  if (file.samplerate() < 4000 || file.samplerate() > 384000) throw FileError(path + " is not at 4 to 384 kHz");
  // A recorder that streams leaves a wrong length in the header, so this reads until the samples end.
  std::vector<float> samples, block(4096 * file.channels());
  while (const sf_count_t count = file.read(block.data(), std::ssize(block))) {
    samples.insert(samples.end(), block.begin(), block.begin() + count);
  }
  const Tensor frames = borrow(samples.data(), {std::ssize(samples) / file.channels(), file.channels()}, f32);
  return jit(resample)(mean(frames, 1), file.samplerate());
}

// For each whole chunk, the probability that it is speech.
Tensor detect(const onnx::Model& model, Tensor samples) {
  const Tensor padded = pad(samples, {{context, 0}});
  const auto step = [&](Tensor state, Tensor start) {
    const Tensor window = expand_dims(padded[start + arange(context + chunk)], 0);
    const onnx::NamedTensors outputs = model({{"input", window}, {"state", state}, {"sr", rate}});
    return std::pair{outputs.at("stateN"), outputs.at("output")(0, 0)};
  };
  return scan(step, zeros({2, 1, 128}), arange(samples.size() / chunk) * chunk).second;
}

// Speech starts above 0.5, and ends when it has been below 0.35 for 128 ms. Less than 250 ms of it is ignored.
void print_segments(std::span<const float> probabilities) {
  constexpr double seconds = double{chunk} / rate;
  const int64_t count = std::ssize(probabilities);
  for (int64_t start = 0; start < count; ++start) {
    if (!(probabilities[start] > 0.5)) continue;
    int64_t end = start + 1;
    for (int64_t i = end; i < count && i < end + 4; ++i) end = probabilities[i] >= 0.35 ? i + 1 : end;
    if ((end - start) * seconds >= 0.25) std::printf("%8.2f s to %8.2f s\n", start * seconds, end * seconds);
    start = end;
  }
}

int main(int argc, char** argv) try {
  if (argc != 3) throw ValueError("give the path of silero_vad.onnx, and that of a WAV file");
  const onnx::Model model = onnx::load(argv[1]);
  const Tensor samples = read_recording(argv[2]);
  if (samples.size() < chunk) return 0;
  const Tensor probabilities = jit([&](Tensor x) { return detect(model, x); })(samples);
  print_segments(probabilities.data<float>());
} catch (const std::exception& error) {
  std::fprintf(stderr, "speech_segments: %s\n", error.what());
  return 1;
}
