// Linked into a copy of walpost, this kills it at the worst moment: the broker has confirmed an
// event, and the relay has not yet taken note.
#include <librdkafka/rdkafka.h>

#include <csignal>
#include <string_view>

namespace {

using DeliveryCallback = void (*)(rd_kafka_t*, const rd_kafka_message_t*, void*);

DeliveryCallback relay_callback = nullptr;

void DieOnConfirmation(rd_kafka_t* kafka, const rd_kafka_message_t* message, void* opaque) {
  const bool is_event = std::string_view(rd_kafka_topic_name(message->rkt)).ends_with(".events");
  if (is_event && message->err == RD_KAFKA_RESP_ERR_NO_ERROR) std::raise(SIGKILL);
  relay_callback(kafka, message, opaque);
}

}  // namespace

// The linker's --wrap gives these their meaning.
extern "C" void __real_rd_kafka_conf_set_dr_msg_cb(rd_kafka_conf_t* conf,
                                                   DeliveryCallback callback);

extern "C" void __wrap_rd_kafka_conf_set_dr_msg_cb(rd_kafka_conf_t* conf,
                                                   DeliveryCallback callback) {
  relay_callback = callback;
  __real_rd_kafka_conf_set_dr_msg_cb(conf, DieOnConfirmation);
}
