<?xml version="1.0" encoding="UTF-8"?>
<!-- Fast DDS's usual transports, with a shared-memory segment that holds camera frames. See docs/node.md. -->
<profiles xmlns="http://www.eprosima.com/XMLSchemas/fastRTPS_Profiles">
  <transport_descriptors>
    <transport_descriptor>
      <transport_id>uie_shared_memory</transport_id>
      <type>SHM</type>
      <maxMessageSize>8388608</maxMessageSize>
      <segment_size>67108864</segment_size>
    </transport_descriptor>
    <transport_descriptor>
      <transport_id>uie_udp</transport_id>
      <type>UDPv4</type>
      <!-- A full socket drops packets, so that a viewer behind a slow link cannot hold up the sender. -->
      <sendBufferSize>16777216</sendBufferSize>
      <non_blocking_send>true</non_blocking_send>
    </transport_descriptor>
  </transport_descriptors>
  <participant profile_name="uie_ros" is_default_profile="true">
    <rtps>
      <userTransports>
        <transport_id>uie_shared_memory</transport_id>
        <transport_id>uie_udp</transport_id>
      </userTransports>
      <useBuiltinTransports>false</useBuiltinTransports>
    </rtps>
  </participant>
</profiles>
