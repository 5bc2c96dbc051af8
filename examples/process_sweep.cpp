// From images to maps: process_sweep IMAGES MODEL FOLDER
#include <harker/harker.h>

#include <iostream>

int main(int argc, char** argv) {
  if (argc != 4) {
    std::cerr << "usage: process_sweep IMAGES MODEL FOLDER\n";
    return 2;
  }
  harker::Job job;
  job.inputs = {argv[1]};
  job.output = argv[3];
  job.options = {{"model", argv[2]}, {"anomalous", ""}};
  job.progress = [](const std::string& step, double done) {
    if (done == 0) std::cerr << step << '\n';
  };
  try {
    std::cout << harker::process(job).summary;
  } catch (const harker::NoResult& failure) {
    std::cerr << "no result (" << failure.code() << "): " << failure.what() << '\n';
    return 1;
  } catch (const harker::InputError& error) {
    std::cerr << "bad input: " << error.what() << '\n';
    return 2;
  }
}
